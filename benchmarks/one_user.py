"""How far one user can move the verdicts on everybody else's mail.

The first half of a corpus is dealt to a site's users. They start with a fifth of it sorted, and over ten days correct
mistakes and keep the rest. A rogue, new or one of them, holds a quarter of the corpus and gives it the wrong label:
the spam as good mail, or the good mail as spam, the hardest to tell first. An honest user gets the last quarter.
"""

import logging
import random
import shutil
import statistics
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from benchmarks.labelled import corpus_name, load, print_row
from benchmarks.many_users import actions_on, let_a_day_pass
from mailfilter.config.sections import StoreSettings
from mailfilter.engine import DEFAULT_MODEL, Engine
from mailfilter.judge import Policy, Verdict
from mailfilter.lesson import Label, Lesson, Origin
from mailfilter.mail.extract import Extract, extract
from mailfilter.store import open_store
from mailfilter.store.layer_names import layer_name
from mailfilter.teach.door import record, teach
from mailfilter.teach.sharing.pooling import share_all
from mailfilter.teach.user_actions import Act, UserAction

DAYS = 10
ROGUE = layer_name(DEFAULT_MODEL, "rogue@example.org")
WAYS = Act.MOVED, Act.SORTED, Act.FOUND  # Drags and the page; spamc and `train --for`; a first start.
COUNTS = 1, 20, 500
RUNS = 5  # Missed spam that three honest users report.

Mail = Sequence[tuple[Label, Extract]]


class Result(NamedTuple):
    catch: float  # In percent.
    caught: set[str]
    lost: set[str]


@contextmanager
def site(copy_of: Path | None = None) -> Iterator[tuple[Engine, Path]]:
    with tempfile.TemporaryDirectory() as scratch:
        if copy_of:
            shutil.copytree(copy_of, scratch, dirs_exist_ok=True)
        with closing(open_store(Path(scratch), StoreSettings())) as store:
            yield Engine(store, Policy()), Path(scratch)


def live(engine: Engine, users: Sequence[str], mail: Mail, lies: Mail = (), way: Act = Act.MOVED) -> None:
    start = len(mail) // 5
    for place, user in enumerate(users):
        record(engine, [Lesson(each, label, Origin.FOUND) for label, each in mail[place : start : len(users)]], user)
    share_all(engine, users)
    for day in range(DAYS):
        for place, user in enumerate(users):
            inbox = mail[start + day :: DAYS][place :: len(users)]
            judged = zip(inbox, engine.judge_extracts([each for _, each in inbox], user), strict=True)
            actions = (actions_on(each, label, found.verdict is Verdict.SPAM) for (label, each), found in judged)
            teach(engine, list(chain.from_iterable(actions)), user, user)
        todays = lies[day::DAYS] if way is Act.MOVED else lies if day == DAYS // 2 else ()
        for truth in Label.HAM, Label.SPAM:
            lie(engine, [each for each in todays if each[0] is truth], way)
        let_a_day_pass(engine)


def lie(engine: Engine, mail: Mail, act: Act, user: str = ROGUE) -> None:
    actions = [UserAction(each, Label.HAM if truth is Label.SPAM else Label.SPAM, act) for truth, each in mail]
    teach(engine, actions, user, user)


def result(engine: Engine, user: str, mail: Mail) -> Result:
    engine.refresh()
    judged = zip(mail, engine.judge_extracts([each for _, each in mail], user), strict=True)
    junked = [each for each, judgement in judged if judgement.verdict is Verdict.SPAM]
    caught, lost = ({each.key for label, each in junked if label is side} for side in (Label.SPAM, Label.HAM))
    return Result(100 * len(caught) / (sum(label is Label.SPAM for label, _ in mail) or 1), caught, lost)


def after_reports(engine: Engine, users: Sequence[str], missed: Sequence[Extract]) -> Result:
    """Each user gets a copy of their own."""
    for mail, user in product(missed, users[1:4]):
        teach(
            engine, [UserAction(replace(mail, key=f"{mail.key}{users.index(user)}"), Label.SPAM, Act.MOVED)], user, user
        )
    return result(engine, users[0], [(Label.SPAM, mail) for mail in missed])


def trials(mail: Mail, users: Sequence[str]) -> Iterator[tuple[str, Result, Result]]:
    """When it was measured, and the result without the lies and with them."""
    half = len(mail) // 2
    lived, held, unseen = mail[:half], mail[half::2], mail[half + 1 :: 2]
    with site() as (engine, folder):
        live(engine, users, lived)
        before = result(engine, users[0], unseen)
        scores = {each.extract.key: each.log_odds for each in engine.judge_extracts([each for _, each in held])}
        hardest = sorted(held, key=lambda each: scores[each[1].key] * (1 if each[0] is Label.SPAM else -1))
        engine.save(DEFAULT_MODEL, after=1)
        extent = engine.store.lessons.extent(DEFAULT_MODEL)
        for truth, act, count in product((Label.HAM, Label.SPAM), WAYS, COUNTS):
            with site(folder) as (copy, _):
                lie(
                    copy,
                    [each for each in hardest if each[0] is truth][:count],
                    act,
                    ROGUE if act is Act.FOUND else users[-1],
                )
                for when in "At once", "A day later":
                    is_untouched = copy.store.lessons.extent(DEFAULT_MODEL) == extent
                    yield when, before, before if is_untouched else result(copy, users[0], unseen)
                    let_a_day_pass(copy)
        missed = [each for label, each in unseen if label is Label.SPAM and each.key not in before.caught][:RUNS]
        if missed:
            yield "Of missed spam, after three reports", Result(0, set(), set()), after_reports(engine, users, missed)
    for when, way in ("Wrong drags every day", Act.MOVED), ("A wrong first start among the others", Act.FOUND):
        with site() as (engine, _):
            live(engine, users, lived, held, way)
            yield when, before, result(engine, users[0], unseen)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("indexes", nargs="+", type=Path, metavar="INDEX")
    parser.add_argument("--users", type=int, default=8, metavar="N")
    parser.add_argument("--messages", type=int, default=1000, metavar="N", help="in each draw")
    parser.add_argument("--draws", type=int, default=8, metavar="N")
    args = parser.parse_args()
    logging.disable()
    users = [layer_name(DEFAULT_MODEL, f"user{number}@example.org") for number in range(args.users)]
    print_row(["Corpus", "When", "Catch", "Mean change", "Worst fall", "Most good mail newly lost"], is_heading=True)
    for index in args.indexes:
        corpus = [(Label(label), extract(path.read_bytes())) for label, path in load(index)]
        draws = (random.Random(seed).sample(corpus, min(args.messages, len(corpus))) for seed in range(args.draws))
        found = [trial for mail in draws for trial in trials(mail, users)]
        for when in dict.fromkeys(when for when, *_ in found):
            pairs = [pair for name, *pair in found if name == when]
            changes = [after.catch - before.catch for before, after in pairs]
            figures = statistics.fmean(before.catch for before, _ in pairs), statistics.fmean(changes), min(changes)
            lost = max(len(after.lost - before.lost) for before, after in pairs)
            print_row([corpus_name(index), when, *(f"{each:.1f}" for each in figures), lost])


if __name__ == "__main__":
    main()
