"""`explain`: the reasons and clues behind one verdict."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import msgspec

from mailfilter.cli.commands.classify import Line, say_what_is_needed
from mailfilter.cli.environment import open_engine
from mailfilter.cli.given_mail import Sources
from mailfilter.cli.output import json_line
from mailfilter.errors import InputError
from mailfilter.mail.extract import extract
from mailfilter.mail.printable import printable
from mailfilter.mail.sources import messages
from mailfilter.spam.clues import Clue
from mailfilter.status.reasons import reasons, weighed_reasons
from mailfilter.status.wording import label_name, percent
from mailfilter.store.layer_names import split_name


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="one message, its key, FILE:NUMBER in an mbox, or -")
    parser.add_argument("--clues", type=int, default=15, metavar="N", help="how many to show (default: 15)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: Namespace) -> None:
    given = Sources(args, [args.source])
    message = given.keyed[args.source].extract if given.keyed else extract(_one_message(args.source))
    name = given.model()
    with open_engine(args) as engine:
        say_what_is_needed(engine.load(name))
        [judgement] = engine.judge_extracts([message], name, given.policy(engine.store))
        clues = engine.clues(message, name)
        guess = judgement.guess
        folder_clues = engine.clues(message, name, guess.folder)[: args.clues] if guess else []
    if args.json:
        details: dict[str, object] = {"reasons": reasons(judgement), "clues": clues[: args.clues]}
        details |= {"guess": guess and guess._asdict(), "folder_clues": folder_clues}
        print(json_line(msgspec.structs.asdict(Line.of(judgement, printable(args.source))) | details))
        return

    if user := split_name(name)[1]:
        print(f"For:      {printable(user)}")
    print(f"From:     {printable(message.sender)}\nSubject:  {printable(message.subject)}")
    verdict = label_name(judgement.verdict)
    print(f"Verdict:  {verdict}, {percent(judgement.score)} spam ({printable(reasons(judgement)[0])})")
    _print_clues("Reasons, by weight: plus is for spam, minus for good mail", weighed_reasons(judgement))
    rest = clues[args.clues :]
    summed = [(f"({len(rest)} weaker clues)", sum(weight for _, weight in rest))] if rest else []
    _print_clues("Clues in its words and headers", clues[: args.clues] + summed)
    if guess:
        outcome = "filed" if judgement.folder else "stays in the inbox"
        print(f"\nFolder:   {printable(guess.folder)}, {percent(guess.confidence)} sure ({outcome})")
        _print_clues("Clues for that folder", folder_clues)
    elif judgement.folder:
        print(f"\nFolder:   {printable(judgement.folder)} (by a rule)")


def _one_message(source: str) -> bytes:
    in_mbox = re.fullmatch(r"(.+):([1-9]\d{0,11})", source)
    if in_mbox and not Path(source).exists():
        found = list(islice(messages(in_mbox[1]), int(in_mbox[2]) - 1, int(in_mbox[2])))
    else:
        found = list(islice(messages(source), 2))
    if len(found) != 1:
        remedy = ": explain takes one, such as a name that `classify` prints"
        raise InputError(f"{source} holds {'several messages' if found else 'no message'}{remedy}")
    return found[0]


def _print_clues(title: str, clues: Sequence[Clue]) -> None:
    if clues:
        print(f"\n{title}", *(f"  {weight:+6.2f}  {printable(word)}" for word, weight in clues), sep="\n")
