"""`train`: teaches from mail that the user has sorted."""

import heapq
import json
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mailfilter.cli.environment import model_name, open_engine, read_config
from mailfilter.cli.given_mail import Chunk, Sources, extracts_in
from mailfilter.cli.output import progress
from mailfilter.cli.parallel import map_in_order
from mailfilter.errors import InputError, UsageError
from mailfilter.judge import lessons_needed
from mailfilter.lesson import INBOX, Label
from mailfilter.mail.sources import was_in_gmails_spam
from mailfilter.status.wording import counted, more_lessons
from mailfilter.store.lessons import PackedLesson
from mailfilter.teach.training import Trained, example, train

PIPE_BYTES = 64 << 20  # Taken for the size of a pipe, in mixing it with files.


class Pile(NamedTuple):
    """Sources that teach the same."""

    label: Label
    folder: str | None
    sources: list[str]


class Task(NamedTuple):
    done: float  # How far through its pile this is.
    label: Label
    folder: str | None
    chunk: Chunk


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--ham", nargs="+", action="extend", default=[], metavar="SOURCE", help="good mail")
    parser.add_argument("--spam", nargs="+", action="extend", default=[], metavar="SOURCE", help="spam")
    parser.add_argument(
        "--folder", nargs="+", action="append", default=[], metavar=("NAME", "SOURCE"), help="good mail of that folder"
    )
    parser.add_argument(
        "--sent", nargs="+", action="extend", default=[], metavar="SOURCE", help="your own mail, to learn whom to trust"
    )
    parser.add_argument("--mailboxes", metavar="PATTERN", help="every user's Maildir, as in /var/vmail/{domain}/{user}")
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")


def run(args: Namespace) -> None:
    trained, counts = _train_site(args) if args.mailboxes else _train_piles(args)
    _report(trained, counts, args.json)


def _train_site(args: Namespace) -> tuple[Trained, dict[Label, int]]:
    from mailfilter.mta.maildirs.survey import survey, teach_site

    if args.ham or args.spam or args.folder or args.sent or args.user:
        raise UsageError("--mailboxes knows each message's kind and user by itself: teach other mail separately")
    pattern = Path(os.path.expanduser(args.mailboxes))  # noqa: PTH111 (Path's own raises for an unknown user)
    config, lessons = read_config(args), survey(pattern)
    with open_engine(args, config) as engine:
        trained = teach_site(engine, config, lessons, args.model)
        counts = engine.lesson_counts(model_name(args))
    if not trained.read:
        raise InputError(f"there is no read mail, junk or sent mail in {args.mailboxes}")
    return trained, counts


def _train_piles(args: Namespace) -> tuple[Trained, dict[Label, int]]:
    piles = _piles(args)
    given = Sources(args, (source for pile in piles for source in pile.sources))
    model = given.model()
    sizes = [sum(map(given.size_of, pile.sources)) for pile in piles]
    # The model learns in the log's order, so it must not meet all the ham and then all the spam.
    tasks = heapq.merge(*map(partial(_tasks, given), piles, sizes), key=lambda task: task.done)
    read = map_in_order(_pack, tasks, lambda task: task.chunk.size)
    with open_engine(args) as engine, progress(sum(sizes)) as advance:

        def batches() -> Iterator[list[PackedLesson]]:
            for task, lessons in read:
                yield lessons
                advance(task.chunk.size)

        trained = train(engine, model, batches())
        counts = engine.lesson_counts(model)
    if not trained.read:
        raise InputError(f"there is no mail in {', '.join(source for pile in piles for source in pile.sources)}")
    return trained, counts


def _piles(args: Namespace) -> list[Pile]:
    piles = [Pile(Label(label), None, getattr(args, label)) for label in Label if getattr(args, label)]
    for name, *sources in args.folder:
        if not (sources and name and name.isprintable()):
            raise UsageError("--folder takes a folder's name and then its mail: --folder Receipts receipts.mbox")
        piles.append(Pile(Label.HAM, INBOX if name.upper() == INBOX else name, sources))
    if not piles:
        raise UsageError("name some mail to learn from: --ham SOURCE, --spam SOURCE or --folder NAME SOURCE")
    if sum(pile.sources.count("-") for pile in piles) > 1:
        raise UsageError('standard input ("-") can be read only once')
    return piles


def _tasks(given: Sources, pile: Pile, size: int) -> Iterator[Task]:
    done = 0
    for source in pile.sources:
        for chunk in given.chunks(source, takes_bare_text=False):
            yield Task((done + chunk.size / 2) / (size or PIPE_BYTES), pile.label, pile.folder, chunk)
            done += chunk.size


def _pack(task: Task) -> list[PackedLesson]:
    mail = (each for each in extracts_in(task.chunk) if task.label is Label.SPAM or not was_in_gmails_spam(each))
    return [example(each, task.label, task.folder) for each in mail]


def _report(trained: Trained, counts: dict[Label, int], as_json: bool) -> None:
    needed = lessons_needed(counts[Label.HAM], counts[Label.SPAM])
    if as_json:
        summary = {"read": trained.read.total(), "learned": trained.learned, "in_both": trained.in_both}
        print(json.dumps({**summary, "lessons": counts, "needed": needed}))
        return
    read = " and ".join(
        f"{count:,} {'good' if label == Label.HAM else label}" for label, count in sorted(trained.read.items())
    )
    print(f"Read {read}, of which {trained.learned:,} taught something new.")
    if trained.in_both:
        print(f"Given as both spam and good mail, and taken as good: {trained.in_both:,}.")
    print(f"It has learned from {counted(counts[Label.HAM], 'good message')} and {counts[Label.SPAM]:,} spam.")
    if more := more_lessons(needed):
        print(f"It needs {more} before it junks anything.")
