"""What the layers of many users cost one process: memory, time to start, time to judge and to follow the store.

Every user has reported and rescued mail, kept mail and written to people. With --folders they have filed mail too.
"""

import multiprocessing
import os
import random
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from benchmarks.labelled import load
from benchmarks.processes import resident_mb
from mailfilter.config.sections import StoreSettings
from mailfilter.engine import DEFAULT_MODEL, Engine
from mailfilter.judge import Policy
from mailfilter.lesson import INBOX, Label, Lesson, Origin
from mailfilter.mail.extract import Extract, extract
from mailfilter.store import open_store
from mailfilter.store.layer_names import layer_name
from mailfilter.teach.door import record

REPORTS, RESCUES, KEPT, SENT = 50, 5, 100, 100
FOLDERS = [INBOX, "Lists", "Receipts", "Travel", "Work"]
DISTINCT_USERS = 20  # The others' layers are copies of theirs, which cost as much and save the wait.
JUDGED = 2000


def layer_of(number: int) -> str:
    return layer_name(DEFAULT_MODEL, f"user{number}@example.org")


@contextmanager
def engine_in(folder: Path) -> Iterator[Engine]:
    with closing(open_store(folder, StoreSettings())) as store:
        yield Engine(store, Policy())


def fill(folder: Path, index: Path, users: int, has_folders: bool) -> None:
    mail = [Lesson(extract(path.read_bytes()), Label(label)) for label, path in load(index)[JUDGED:]]
    ham, spam = ([each.extract for each in mail if each.label is label] for label in (Label.HAM, Label.SPAM))
    with engine_in(folder) as engine, engine.store.transaction():
        record(engine, mail)
        engine.save(DEFAULT_MODEL, after=1)
        for number in range(users):
            if number < DISTINCT_USERS:
                record(engine, _lessons(random.Random(number), ham, spam, has_folders), layer_of(number))
                engine.save(layer_of(number), after=1)
            else:
                _copy(engine, layer_of(number % DISTINCT_USERS), layer_of(number))


def _lessons(chance: random.Random, ham: list[Extract], spam: list[Extract], has_folders: bool) -> Iterator[Lesson]:
    for mail in chance.sample(spam, REPORTS):
        yield Lesson(mail, Label.SPAM, Origin.REPORTED)
    for place, mail in enumerate(chance.sample(ham, RESCUES + KEPT)):
        folder = FOLDERS[len(mail.sender) % len(FOLDERS)] if has_folders else None
        yield Lesson(mail, Label.HAM, Origin.RESCUED if place < RESCUES else Origin.KEPT, folder)
    for number in range(SENT):
        headers = {"to": f"friend{number}@example.net", "message-id": f"<{chance.random()}@example.org>"}
        yield Lesson(Extract(f"{number:032x}", headers=headers), Label.SENT)


def _copy(engine: Engine, source: str, target: str) -> None:
    """Its snapshot and its place in the roster, which is all that a listener reads."""
    query = engine.store.database.query
    engine.store.lessons.erase(target)
    query("UPDATE models SET head = ?, horizon = 0 WHERE name = ?", [engine.store.lessons.extent(source).head, target])
    query("INSERT INTO snapshots SELECT ?, revision, position, state FROM snapshots WHERE model = ?", [target, source])


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path, metavar="INDEX")
    parser.add_argument("--users", type=int, default=1000, metavar="N")
    parser.add_argument("--folders", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        filling = multiprocessing.Process(target=fill, args=(Path(scratch), args.index, args.users, args.folders))
        filling.start()
        filling.join()
        messages = [path.read_bytes() for _, path in load(args.index)[:JUDGED]]
        with engine_in(Path(scratch)) as engine:
            engine.load()
            print(f"Loading {args.users:,} layers: {cpu_seconds(partial(engine.load_layers, DEFAULT_MODEL)):.1f} s")
            layers = list(map(layer_of, range(args.users)))
            for place, layer in enumerate(layers):
                engine.judge(messages[place % JUDGED], layer)
            plain = personal = 0.0
            for start in range(0, JUDGED, 100):  # By turns, so that a busy machine slows both alike.
                some = list(zip(messages[start : start + 100], random.choices(layers, k=100), strict=True))
                plain += cpu_seconds(lambda: [engine.judge_for(message, [DEFAULT_MODEL]) for message, _ in some])  # noqa: B023
                personal += cpu_seconds(lambda: [engine.judge_for(message, [layer]) for message, layer in some])  # noqa: B023
            print(f"Judging: {plain / JUDGED * 1e6:.0f} µs without a layer, {personal / JUDGED * 1e6:.0f} µs with one")
            print(f"Following the store: {cpu_seconds(engine.refresh) * 1e6:.0f} µs a look")
            print(f"Memory: {resident_mb(os.getpid()):.0f} MB")


if __name__ == "__main__":
    main()
