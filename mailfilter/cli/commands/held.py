"""`held`: the spam lessons that the guard held back."""

import json
from argparse import ArgumentParser, Namespace

from mailfilter.cli.environment import model_name, open_engine
from mailfilter.mail.printable import printable
from mailfilter.status.wording import clock, counted
from mailfilter.store.held import HeldLessons
from mailfilter.store.layer_names import model_in
from mailfilter.store.lessons import PackedLesson
from mailfilter.store.searching import SHORT_KEY
from mailfilter.teach.door import release_held


def add_arguments(parser: ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--accept", action="store_true", help="learn them as spam")
    choice.add_argument("--drop", action="store_true", help="learn nothing from them")
    choice.add_argument("--json", action="store_true", help="print one JSON object a line")


def run(args: Namespace) -> None:
    with open_engine(args) as engine:
        held, count = HeldLessons(engine.store.database), 0
        names = [name for name in sorted(held.counts()) if args.model in (None, model_in(name))]
        for model in [model_name(args)] if args.user else names:
            lessons = held.of(model)
            count += len(lessons)
            if args.accept or args.drop:
                release_held(engine, model, lessons, accept=args.accept)
            else:
                for lesson in lessons:
                    print(_line(model, lesson, args.json))
    if args.json:
        return
    if not count:
        print("Nothing is held.")
    elif args.accept or args.drop:
        print(f"{'Learned' if args.accept else 'Dropped'} {counted(count, 'lesson')}. No mail was moved.")
    else:
        print(f"{counted(count, 'message')} went to Junk, and learning that would junk good mail too.")
        print(
            "If they are spam, run `mailfilter held --accept`. If not, move them back, or run `mailfilter held --drop`."
        )


def _line(model: str, lesson: PackedLesson, as_json: bool) -> str:
    mail = lesson.unpack().extract
    if as_json:
        who = {"at": lesson.taught_at, "model": model_in(model), "teacher": lesson.teacher}
        return json.dumps({**who, "key": mail.key, "sender": mail.sender, "subject": mail.subject})
    return printable(
        f"{clock(lesson.taught_at)}  {mail.key[:SHORT_KEY]}  {lesson.teacher}  {mail.sender}: {mail.subject[:100]}"
    )
