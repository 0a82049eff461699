"""What does a slip cost, and how often is a careful user asked? Mailboxes in use, played through the door in memory.

The first two fifths of a corpus are found at the first start, with 20 spam in Junk. The rest comes over 20 days, to a
user who rescues good mail, reports every other missed spam and deletes the rest. A slip comes on the tenth day.
"""

import random
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.labelled import corpus_name, load, print_row
from mailfilter.config.store import StoreSettings
from mailfilter.engine import DEFAULT_MODEL, Engine
from mailfilter.judge import Policy, Verdict
from mailfilter.lesson import Label
from mailfilter.mail.extract import Extract, extract
from mailfilter.store import open_store
from mailfilter.teach.door import maintain, teach
from mailfilter.teach.user_actions import Act, Deed

MESSAGES, DAYS, SLIPPED = 1200, 20, 20
USERS = ("careful", "Junk to Archive", "unsure to inbox", "inbox to Junk", "one rescue at once", "one rescue later")

Mail = tuple[Label, Extract]


class Life(NamedTuple):
    caught: float  # In percent, in the later half.
    lost: int
    is_asked: bool


@contextmanager
def scratch_engine() -> Iterator[Engine]:
    with TemporaryDirectory() as folder, closing(open_store(Path(folder), StoreSettings())) as store:
        store.database.query("PRAGMA synchronous=OFF")
        yield Engine(store, Policy())


def live(engine: Engine, corpus: Sequence[Mail], user: str) -> Life:
    def do(deeds: Sequence[Deed]) -> bool:
        return bool(teach(engine, deeds, "user", DEFAULT_MODEL).doubted)

    cut = 2 * len(corpus) // 5
    good, junk = ([mail for label, mail in corpus[:cut] if label is each] for each in (Label.HAM, Label.SPAM))
    junk, coming = junk[-SLIPPED:], corpus[cut:]
    do([*(Deed(mail, Label.HAM, Act.FOUND) for mail in good), *(Deed(mail, Label.SPAM, Act.FOUND) for mail in junk)])
    slip_day = 0 if user == "one rescue at once" else DAYS // 2
    unsure: list[Extract] = []
    caught, lost, missed, is_asked = [], 0, 0, False
    for day in range(DAYS):
        if day == slip_day and user == "inbox to Junk":
            is_asked |= do([Deed(mail, Label.SPAM, Act.MOVED, None, False) for mail in good[-SLIPPED:]])
        elif day == slip_day and user != "careful":
            rescued = {"Junk to Archive": junk[-SLIPPED:], "unsure to inbox": unsure[-SLIPPED:]}.get(user, junk[-1:])
            is_asked |= do([Deed(mail, Label.HAM, Act.MOVED, None, True) for mail in rescued])
        arrivals, deeds = coming[day * len(coming) // DAYS : (day + 1) * len(coming) // DAYS], []
        for (label, mail), judged in zip(arrivals, engine.judge_extracts([each for _, each in arrivals]), strict=True):
            is_junked = judged.verdict is Verdict.SPAM
            if label is Label.SPAM and day >= DAYS // 2:
                caught.append(is_junked)
            if judged.verdict is Verdict.UNSURE and user == "unsure to inbox" and day < slip_day:
                unsure.append(mail)
            elif label is Label.HAM:
                lost += is_junked
                is_rescued = judged.verdict is not Verdict.HAM  # From Junk, or from the unsure folder.
                deeds.append(Deed(mail, label, Act.MOVED, None, True) if is_rescued else Deed(mail, label, Act.LEFT))
            elif is_junked:
                junk.append(mail)
                deeds.append(Deed(mail, label, Act.JUNKED))
            else:
                missed += 1
                deeds.append(Deed(mail, label, Act.MOVED if missed % 2 else Act.DELETED, None, False))
        is_asked |= do(deeds)
        maintain(engine)
        engine.store.database.query("UPDATE lessons SET taught_at = taught_at - 86400")
    return Life(100 * fmean(caught), lost, is_asked)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("indexes", nargs="+", type=Path, metavar="INDEX")
    parser.add_argument("--draws", type=int, default=8)
    parser.add_argument("--users", nargs="+", choices=USERS[1:], default=USERS[1:])
    args = parser.parse_args()
    users = [USERS[0], *args.users]
    print_row(["Later catch (worst fall); good mail lost; draws with a question", *users], is_heading=True)
    for index in args.indexes:
        read = ((Label(label), extract(path.read_bytes())) for label, path in load(index)[: 2 * MESSAGES])
        corpus = list({mail.key: (label, mail) for label, mail in read}.values())
        lives: dict[str, list[Life]] = {user: [] for user in users}
        for seed in range(args.draws):
            drawn = random.Random(seed).sample(corpus, min(MESSAGES, len(corpus)))
            for user, some in lives.items():
                with scratch_engine() as engine:
                    some.append(live(engine, drawn, user))
        print_row([corpus_name(index), *(_figures(some, lives["careful"]) for some in lives.values())])


def _figures(lives: Sequence[Life], careful: Sequence[Life]) -> str:
    fall = max(ordinary.caught - life.caught for life, ordinary in zip(lives, careful, strict=True))
    lost, asked = sum(life.lost for life in lives), sum(life.is_asked for life in lives)
    return f"{fmean(life.caught for life in lives):.0f}% ({fall:.0f}); {lost}; {asked}"


if __name__ == "__main__":
    main()
