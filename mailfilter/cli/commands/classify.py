"""`classify`: a verdict for each message."""

import sys
from argparse import ArgumentParser, Namespace
from functools import partial

import msgspec

from mailfilter.cli.environment import open_engine
from mailfilter.cli.given_mail import Chunk, Keyed, Sources, extracts_in
from mailfilter.cli.output import json_lines, progress
from mailfilter.cli.parallel import map_in_order
from mailfilter.cli.streams import complain
from mailfilter.judge import Judgement, Policy, lessons_needed
from mailfilter.judge.model import Model
from mailfilter.mail.printable import printable
from mailfilter.mail.sources import Files
from mailfilter.status.wording import more_lessons


class Line(msgspec.Struct):
    source: str
    verdict: str
    score: float
    folder: str | None
    reason: str
    log_odds: float

    @classmethod
    def of(cls, judgement: Judgement, source: str = "") -> "Line":
        return cls(source, judgement.verdict, judgement.score, judgement.folder, judgement.reason, judgement.log_odds)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help="a message, mbox, Maildir, folder, key or -")
    parser.add_argument("--json", action="store_true", help="print a JSON object on each line")


def run(args: Namespace) -> None:
    given = Sources(args, args.sources)
    total = sum(map(given.size_of, args.sources))
    with open_engine(args) as engine:
        model = engine.load(given.model())
        policy = engine.policy_of(given.model(), given.policy(engine.store))
    say_what_is_needed(model)
    tasks = ((number, chunk) for number, source in enumerate(args.sources) for chunk in given.chunks(source))
    judged = map_in_order(partial(_judge, policy, model), tasks, lambda task: task[1].size)
    with progress(total, wanted=not sys.stdout.isatty()) as advance:
        file, count = None, 0
        for (number, chunk), rows in judged:
            if isinstance(chunk, Files):
                names = list(map(printable, chunk.paths))
            elif isinstance(chunk, Keyed):
                names = [chunk.path]
            else:
                count = count if file == (number, chunk.path) else 0
                path = printable(chunk.path)
                names = [f"{path}:{count + place}" for place in range(1, len(rows) + 1)]
                file, count = (number, chunk.path), count + len(rows)
            lines = [Line(name, *row) for name, row in zip(names, rows, strict=True)]
            sys.stdout.buffer.write(json_lines(lines) if args.json else _as_text(lines))
            advance(chunk.size)


def _judge(policy: Policy, model: Model, task: tuple[int, Chunk]) -> list[tuple[str, float, str | None, str, float]]:
    judgements = policy.judge(model, extracts_in(task[1]))
    return [(each.verdict.value, each.score, each.folder, each.reason.value, each.log_odds) for each in judgements]


def _as_text(lines: list[Line]) -> bytes:
    return "".join(
        f"{line.verdict}\t{line.score:.4f}\t{line.source}" + (f"\t{printable(line.folder)}\n" if line.folder else "\n")
        for line in lines
    ).encode()


def say_what_is_needed(model: Model) -> None:
    if more := more_lessons(lessons_needed(*model.spam.lessons)):
        complain(f"the filter needs {more}: see `mailfilter train --help`")
