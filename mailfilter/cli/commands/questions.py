"""`questions`, which is also called `held`."""

import json
from argparse import ArgumentParser, Namespace

import msgspec

from mailfilter.cli.environment import config_path, model_name, open_engine, read_config, state_dir
from mailfilter.errors import UsageError
from mailfilter.mail.printable import printable
from mailfilter.service import Context
from mailfilter.status.attention import messages_of, question_text
from mailfilter.status.wording import counted
from mailfilter.store import Store
from mailfilter.store.layer_names import model_in
from mailfilter.store.searching import SHORT_KEY
from mailfilter.teach.slips import KINDS, Question, accept, drop, move_back, open_questions


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("which", nargs="?", metavar="WHICH", help=f"{', '.join(KINDS.values())}, or a question's key")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--accept", dest="answer", action="store_const", const=accept, help="yes: learn from them")
    choice.add_argument("--drop", dest="answer", action="store_const", const=drop, help="no: learn nothing from them")
    choice.add_argument(
        "--move-back", dest="answer", action="store_const", const=move_back, help="no, and undo the moves"
    )
    choice.add_argument("--json", action="store_true", help="print one JSON object for each message")


def run(args: Namespace) -> None:
    config, own_log = read_config(args), model_name(args) if args.user else None
    with open_engine(args, config) as engine:
        found = open_questions(
            engine.store, lambda log: log == own_log if own_log else args.model in (None, model_in(log))
        )
        questions = [each for each in found if args.which in (None, each.kind, _key_of(each))]
        if not questions and args.which not in (None, *KINDS.values()):
            raise UsageError(f"no question has the key {args.which!r}: see `mailfilter questions`")
        if not (questions and args.answer):
            _show(engine.store, questions, args.json)
            return
        if len(kinds := sorted({each.kind for each in questions})) > 1:
            raise UsageError(f"there are several questions: say which one you answer, {' or '.join(kinds)}")
        if len(questions) > 1 and args.answer is move_back:
            raise UsageError("there are several questions: `mailfilter questions` shows how to answer each")
        for question in questions:
            args.answer(engine, question)
        messages = counted(sum(len(each.lessons) for each in questions), "message")
        print(f"Learned {'from' if args.answer is accept else 'nothing from'} {messages}.", end=" ")
        if args.answer is move_back:
            from mailfilter.accounts.single_pass import carry_out_requests

            left = carry_out_requests(Context(config, config_path(args), state_dir(args), engine, False))
            print(f"{counted(left, 'move')} still queued for the daemon." if left else "The moves are undone.")
        else:
            print("No mail was moved.")


def _key_of(question: Question) -> str:
    return question.lessons[-1].key[:SHORT_KEY]


def _show(store: Store, questions: list[Question], as_json: bool) -> None:
    for question in questions:
        times = {each.key: each.teaching.taught_at for each in question.lessons}
        who = {"model": model_in(question.model), "teacher": question.teacher, "kind": question.kind}
        who["question"] = _key_of(question)
        if not as_json:
            print(printable(question_text(question)))
        for mail in messages_of(store, question):
            line = printable(f"  {mail.key[:SHORT_KEY]}  {mail.sender}: {mail.subject[:100]}")
            print(json.dumps({"at": times[mail.key], **who, **msgspec.structs.asdict(mail)}) if as_json else line)
        if not as_json:
            undo = ", or --move-back to undo the moves too" * question.can_move_back
            print(f"If yes, run `mailfilter questions {_key_of(question)} --accept`. If no, use --drop{undo}.")
    if not (questions or as_json):
        print("The filter has no questions.")
