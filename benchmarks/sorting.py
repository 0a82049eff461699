"""Sorting: accuracy on filed mailboxes, and the cost of 100 folders.

python -m benchmarks.sorting accuracy FOLDER_INDEX...
python -m benchmarks.sorting cost SPAM_INDEX
python -m benchmarks.sorting newsletters SPAM_INDEX
"""

import argparse
import multiprocessing
import os
import tempfile
import time
import tracemalloc
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks.labelled import corpus_name, load, mailfilter, print_row
from benchmarks.processes import peak_megabytes
from mailfilter.config.sections import StoreSettings
from mailfilter.engine import Engine
from mailfilter.judge import Policy
from mailfilter.judge.filing import Destinations, choose_folder
from mailfilter.judge.model import Model
from mailfilter.lesson import Change, Label, Lesson
from mailfilter.mail.extract import extract
from mailfilter.sorter.notices import sign_of_notice
from mailfilter.sorter.sorter import Sorter
from mailfilter.store import open_store
from mailfilter.teach.door import maintain, record

FOLDERS = 100
JUDGED = 500
ROUNDS = 7
FEEDBACK = {"after each 100": 100, "at once": 1}


def accuracy(indexes: Sequence[Path]) -> None:
    print_row(["Mailbox", "Taught", "Best guess right", "Filed", "Filed right"], is_heading=True)
    for index in indexes:
        for name, batch in FEEDBACK.items():
            with tempfile.TemporaryDirectory() as folder:
                results = Path(folder, "results")
                mailfilter("evaluate", index, "--batch", batch, "--results", results)
                rows = [line.split()[1:] for line in results.read_text().splitlines()]
            lines = [dict(field.split("=", 1) for field in row) for row in rows]
            scored = lines[100 - len(load(index)) :]
            filed = [line for line in scored if line["filed"] == "yes"]
            print_row(
                [corpus_name(index), name, share_right(scored), f"{len(filed) / len(scored):.1%}", share_right(filed)]
            )


def share_right(lines: Sequence[dict[str, str]]) -> str:
    return f"{sum(line['judge'] == line['class'] for line in lines) / len(lines):.1%}" if lines else "-"


def newsletters(index: Path) -> None:
    """Where each good message goes on the first day. Corpora do not say which are notices, so read the list."""
    good = [extract(path.read_bytes()) for label, path in load(index) if label == Label.HAM]
    for mail in sorted(good, key=lambda mail: mail.sender):
        folder = choose_folder(Model(), mail, [], [], Destinations(newsletters="filed"), 0.95).folder
        print(folder or "inbox", sign_of_notice(mail) or "-", mail.sender, mail.subject, sep="\t")


@contextmanager
def engine_in(folder: Path) -> Iterator[Engine]:
    with closing(open_store(folder, StoreSettings())) as store:
        yield Engine(store, Policy())


def cost(index: Path) -> None:
    """Ham is dealt into folders by its sender. The last of it is not taught, but judged."""
    mail = [(Label(label), path.read_bytes()) for label, path in load(index)]
    unseen = [message for label, message in mail if label is Label.HAM][-JUDGED:]
    plain = [Lesson(extract(message), label) for label, message in mail if message not in unseen]
    filed = [in_a_folder(lesson, FOLDERS) if lesson.label is Label.HAM else lesson for lesson in plain]
    with tempfile.TemporaryDirectory() as folder, engine_in(Path(folder)) as engine:
        for model, lessons in ("plain", plain), ("filed", filed):
            record(engine, lessons, model)
            started = time.process_time()
            maintain(engine, model)
            print(f"learning, {model}: {(time.process_time() - started) / len(lessons) * 1e6:.0f} us a lesson")
        print(f"folders: {len(engine.load('filed').sorter.lessons)}")
        compare("one by one", lambda model: [engine.judge(message, model) for message in unseen])
        compare("in a batch", lambda model: engine.judge_extracts([extract(message) for message in unseen], model))
        with multiprocessing.get_context("spawn").Pool(1) as fresh:
            print(f"peak memory to load, judge, learn and save: {fresh.apply(peak_in_use, (folder, unseen)):.0f} MB")
    ham = [lesson for lesson in plain if lesson.label is Label.HAM]
    for count in 0, 50, 500:
        size = sorter_bytes([in_a_folder(lesson, 10) for lesson in ham[:count]])
        print(f"a sorter with {count} lessons in 10 folders: {size / 1000:.0f} kB")


def in_a_folder(lesson: Lesson, folders: int) -> Lesson:
    return Lesson(lesson.extract, Label.HAM, folder=f"Folder {zlib.crc32(lesson.extract.sender.encode()) % folders}")


def compare(way: str, judge: Callable[[str], object]) -> None:
    times: dict[str, list[float]] = {"plain": [], "filed": []}
    for _ in range(ROUNDS):
        for model, taken in times.items():
            started = time.process_time()
            judge(model)
            taken.append((time.process_time() - started) / JUDGED * 1e6)
    plain, filed = min(times["plain"]), min(times["filed"])
    print(f"judging {way}: {plain:.0f} us for spam alone, {filed:.0f} us with folders, {filed / plain:.2f} times")


def peak_in_use(folder: str, messages: Sequence[bytes]) -> float:
    with engine_in(Path(folder)) as engine:
        judged = [engine.judge(message, "filed").extract for message in messages]
        record(engine, [in_a_folder(Lesson(each, Label.HAM), FOLDERS) for each in judged if each], "filed")
        maintain(engine, "filed")
    return peak_megabytes(os.getpid())


def sorter_bytes(lessons: Sequence[Lesson]) -> int:
    tracemalloc.start()
    sorter = Sorter()
    sorter.apply([Change(number, lesson) for number, lesson in enumerate(lessons)])
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return size


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["accuracy", "cost", "newsletters"])
    parser.add_argument("indexes", nargs="+", type=Path, metavar="INDEX")
    arguments = parser.parse_args()
    if arguments.measure == "accuracy":
        accuracy(arguments.indexes)
    else:
        for each_index in arguments.indexes:
            (cost if arguments.measure == "cost" else newsletters)(each_index)
