"""What does each kind of user catch and lose, and what does a slip cost? Mailboxes in use, played through the door.

The first two fifths of a draw are found at the first start, with 20 spam in Junk. The rest comes over 20 days, and
settles overnight. The user deletes a third of their bulk mail unread. Unless their name says otherwise, they rescue
good mail, report every other missed spam and delete the rest. A slip moves up to 20 messages on the tenth day.
"""

import logging
import random
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.labelled import corpus_name, load, print_row
from mailfilter.config.sections import StoreSettings
from mailfilter.engine import DEFAULT_MODEL, Engine
from mailfilter.judge import Policy, Verdict
from mailfilter.lesson import Label
from mailfilter.mail.extract import Extract, extract
from mailfilter.store import open_store
from mailfilter.teach.door import settle_doubts, teach
from mailfilter.teach.slips import open_questions
from mailfilter.teach.user_actions import Act, UserAction

DAYS, BATCH = 20, 20

Mail = tuple[Label, Extract]


class User(NamedTuple):
    reports: bool = True
    missed_spam_is: Act = Act.DELETED
    rescues: bool = True
    has_junk: bool = True
    has_unsure_folder: bool = False
    slips_from: str = ""  # Junk, unsure or inbox.
    slipped: int = BATCH
    slip_day: int = DAYS // 2


USERS = {
    "reports": User(),
    "deletes": User(reports=False),
    "opens-spam": User(reports=False, missed_spam_is=Act.LEFT),
    "ignores-junk": User(reports=False, rescues=False),
    "no-junk": User(has_junk=False),
    "tidies-unsure": User(has_unsure_folder=True),
    "empties-junk": User(slips_from="Junk"),
    "empties-unsure": User(has_unsure_folder=True, slips_from="unsure"),
    "junks-inbox": User(slips_from="inbox"),
    "one-early-rescue": User(slips_from="Junk", slipped=1, slip_day=0),
    "one-late-rescue": User(slips_from="Junk", slipped=1),
}


class Life(NamedTuple):
    caught: float  # In percent.
    caught_later: float  # The same, in the later half.
    lost: int
    good: int
    is_asked: bool


@contextmanager
def scratch_engine() -> Iterator[Engine]:
    with TemporaryDirectory() as folder, closing(open_store(Path(folder), StoreSettings())) as store:
        store.database.query("PRAGMA synchronous=OFF")
        yield Engine(store, Policy())


def live(engine: Engine, corpus: Sequence[Mail], user: User) -> Life:
    def do(actions: Sequence[UserAction]) -> bool:
        teach(engine, actions, "user", DEFAULT_MODEL)
        settle_doubts(engine, DEFAULT_MODEL)  # The daemon's upkeep, less its snapshots.
        return bool(open_questions(engine.store))

    cut, chance = 2 * len(corpus) // 5, random.Random(1)
    good, junk = ([mail for label, mail in corpus[:cut] if label is each] for each in (Label.HAM, Label.SPAM))
    junk, coming = junk[-BATCH:] if user.has_junk else [], corpus[cut:]
    do(
        [
            *(UserAction(mail, Label.HAM, Act.FOUND) for mail in good),
            *(UserAction(mail, Label.SPAM, Act.FOUND) for mail in junk),
        ]
    )
    folders: dict[str, list[Extract]] = {"inbox": good, "Junk": junk, "unsure": []}
    junked: list[tuple[int, Label, bool]] = []
    missed, is_asked = 0, False
    for day in range(DAYS):
        if user.slips_from and day == user.slip_day:
            to = Label.SPAM if user.slips_from == "inbox" else Label.HAM
            slipped = folders[user.slips_from][-user.slipped :]
            is_asked |= do([UserAction(mail, to, Act.MOVED, None, to is Label.HAM) for mail in slipped])
            _pass_a_day(engine)
        arrivals, actions = coming[day * len(coming) // DAYS : (day + 1) * len(coming) // DAYS], []
        for (label, mail), judged in zip(arrivals, engine.judge_extracts([each for _, each in arrivals]), strict=True):
            junked.append((day, label, is_junked := judged.verdict is Verdict.SPAM))
            is_set_aside = user.has_unsure_folder and judged.verdict is Verdict.UNSURE
            is_skipped = "list-unsubscribe" in mail.headers and chance.random() < 1 / 3
            if is_set_aside and user.slips_from == "unsure" and day < user.slip_day:
                folders["unsure"].append(mail)
            elif label is Label.HAM and user.rescues and (is_junked or is_set_aside):
                actions.append(UserAction(mail, label, Act.MOVED, None, True))
            elif is_junked:
                junk.append(mail)
                actions.append(UserAction(mail, Label.SPAM, Act.JUNKED))
            elif label is Label.HAM:
                actions.append(_silence(mail, Act.DELETED if is_skipped else Act.LEFT))
            else:
                missed += 1
                is_reported = user.reports and missed % 2
                actions.append(
                    UserAction(mail, label, Act.MOVED) if is_reported else _silence(mail, user.missed_spam_is)
                )
        is_asked |= do(actions)
        _pass_a_day(engine)
    spam, ham = (
        [(day, is_junked) for day, label, is_junked in junked if label is of] for of in (Label.SPAM, Label.HAM)
    )
    caught = (100 * fmean(is_junked for day, is_junked in spam if day >= first) for first in (0, DAYS // 2))
    return Life(*caught, sum(is_junked for _, is_junked in ham), len(ham), is_asked)


def _silence(mail: Extract, act: Act) -> UserAction:
    return UserAction(mail, Label.SPAM if act is Act.DELETED else Label.HAM, act)


def _pass_a_day(engine: Engine) -> None:
    engine.store.database.query(
        "UPDATE lessons SET taught_at = taught_at - 86400 WHERE origin NOT IN ('found', 'kept')"
    )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("indexes", nargs="+", type=Path, metavar="INDEX")
    parser.add_argument("--draws", type=int, default=8)
    parser.add_argument("--messages", type=int, default=2000, help="in each draw")
    parser.add_argument("--users", nargs="+", choices=USERS, default=list(USERS))
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    draws = [_draws(index, args.draws, args.messages) for index in args.indexes]
    heading = "Caught, and later (worst draw, worst fall from `reports`); good mail lost; draws with a question"
    print_row([heading, *map(corpus_name, args.indexes)], is_heading=True)
    careful: list[list[Life]] = []
    for name in dict.fromkeys(["reports", *args.users]):
        lives = [[_lived(drawn, USERS[name]) for drawn in some] for some in draws]
        careful = careful or lives
        print_row([f"`{name}`", *map(_figures, lives, careful)])


def _draws(index: Path, count: int, messages: int) -> list[list[Mail]]:
    read = ((Label(label), extract(path.read_bytes())) for label, path in load(index)[: 2 * messages])
    corpus = list({mail.key: (label, mail) for label, mail in read}.values())
    return [random.Random(seed).sample(corpus, min(messages, len(corpus))) for seed in range(count)]


def _lived(corpus: Sequence[Mail], user: User) -> Life:
    with scratch_engine() as engine:
        return live(engine, corpus, user)


def _figures(lives: Sequence[Life], careful: Sequence[Life]) -> str:
    caught, later, lost, good, asked = zip(*lives, strict=True)
    fall = max(ordinary.caught_later - each for each, ordinary in zip(later, careful, strict=True))
    catch = f"{fmean(caught):.0f}%, {fmean(later):.0f}% ({min(later):.0f}%, {fall:.0f})"
    return f"{catch}; {sum(lost)} of {sum(good):,}; {sum(asked)}"


if __name__ == "__main__":
    main()
