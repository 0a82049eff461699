"""What history, lessons and models cost in PostgreSQL, and how soon nodes follow each other.

    python -m benchmarks.shared_store INDEX

INDEX lists labelled mail as `LABEL PATH` lines. The server is a scratch one on a Unix socket, with fsync on.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import cycle, islice
from pathlib import Path

from benchmarks.labelled import load
from mailfilter.config.sections import StoreSettings
from mailfilter.daemon.upkeep import Upkeep
from mailfilter.engine import Engine
from mailfilter.errors import StoreError
from mailfilter.judge import Policy
from mailfilter.judge.model import REVISION
from mailfilter.lesson import Label, Lesson
from mailfilter.mail.extract import Extract, extract
from mailfilter.store import open_store
from mailfilter.store.history import Entry
from mailfilter.store.packing import pack_extract
from mailfilter.store.shared_claims import SharedClaims
from mailfilter.teach.door import maintain, record
from tests.servers.postgresql import Server, link, postgresql
from tests.waiting import wait_for

TRANSIT_ENTRIES, TRANSIT_BATCH = 60_000, 60  # A batch is half a second of ten million messages a day.
IMAP_ENTRIES = 3000
LESSONS = 2000
MODELS = 10_000


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def table_bytes(engine: Engine, table: str) -> int:
    return engine.store.database.query("SELECT pg_total_relation_size(?)", [table])[0][0]


def measure_history(engine: Engine, mail: Sequence[Extract], count: int, batch: int, *, in_mailbox: bool) -> None:
    account, action = ("home", "kept") if in_mailbox else ("milter", "passed")
    entries = [
        Entry(
            time.time(), account, "default", each.key, action, "score", each.sender, each.subject, "ham", 0.01,
            extract=pack_extract(each) if in_mailbox else None,
        )
        for each in islice(cycle(mail), count)
    ]  # fmt: skip
    history = engine.store.history
    writing = sum(seconds(lambda at=at: history.record(entries[at : at + batch])) for at in range(0, count, batch))
    size = table_bytes(engine, "history")
    expiring = seconds(lambda: wait_for(lambda: not history.expire(time.time())))
    print(
        f"history of {'IMAP mail' if in_mailbox else 'mail in transit'}: {size / count:,.0f} bytes an entry; "
        f"{count / writing:,.0f} written a second in batches of {batch}; {count / expiring:,.0f} expired a second"
    )


def measure_model(node: Callable[[], Engine], lessons: Sequence[Lesson]) -> None:
    teacher = node()
    record(teacher, lessons[:LESSONS])
    maintain(teacher)
    _, snapshot = teacher.store.lessons.snapshot("default", REVISION)
    print(f"a lesson: {table_bytes(teacher, 'lessons') / LESSONS:,.0f} bytes")
    follower = node()
    loading = seconds(follower.load)
    print(f"a snapshot of {LESSONS:,} lessons: {len(snapshot) / 1e6:.1f} MB, loaded in {loading * 1000:.0f} ms")

    def lag(lesson: Lesson) -> float:
        before = sum(follower.load().spam.lessons)
        return seconds(
            lambda: record(teacher, [lesson]) and wait_for(lambda: sum(follower.load().spam.lessons) > before)
        )

    teacher.store.database.execute_many("INSERT INTO models VALUES (?, 0, 0)", [[str(n)] for n in range(MODELS)])
    print(f"looking for new lessons among {MODELS:,} models: {min(seconds(follower.refresh) for _ in range(9)):.4f} s")
    with Upkeep(follower):
        lags = [lag(lesson) for lesson in lessons[LESSONS : LESSONS + 30]]
    print(f"a lesson counts on another node after {statistics.median(lags):.2f} s, and {max(lags):.2f} s at most")


def measure_takeover(server: Server) -> None:
    def is_taken() -> bool:
        with suppress(StoreError):
            return heir.acquire("home")
        return False

    url = server.new_database()
    with link(server, url) as way, closing(SharedClaims(way.url)) as owner, closing(SharedClaims(url)) as heir:
        assert owner.acquire("home")
        way.is_cut = True
        print(f"the lock of a node that is cut off is free after {seconds(lambda: wait_for(is_taken)):.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    lessons = [Lesson(extract(path.read_bytes()), Label(label)) for label, path in load(parser.parse_args().index)]
    mail = [lesson.extract for lesson in lessons]
    with postgresql(durable=True) as server, tempfile.TemporaryDirectory() as state, ExitStack() as stores:

        def node(url: str) -> Engine:
            return Engine(stores.enter_context(closing(open_store(Path(state), StoreSettings(url=url)))), Policy())

        measure_history(node(server.new_database()), mail, TRANSIT_ENTRIES, TRANSIT_BATCH, in_mailbox=False)
        measure_history(node(server.new_database()), mail, IMAP_ENTRIES, 1, in_mailbox=True)
        shared = server.new_database()
        measure_model(lambda: node(shared), lessons)
        measure_takeover(server)


if __name__ == "__main__":
    main()
