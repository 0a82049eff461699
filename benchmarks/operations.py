"""Times status, history, undo, the status page, backups and repair on a store with a long past.

    python -m benchmarks.operations INDEX [--decisions N] [--in-account SHARE] [--lessons N] [--store-url URL]

INDEX lists labelled mail as `LABEL PATH` lines. Its messages are repeated under new keys: the decisions span 89 days,
some in an IMAP account and the rest in transit. Commands are timed as whole processes, start-up included.
"""

import argparse
import itertools
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from msgspec.structs import replace

from mailfilter.config import load_config
from mailfilter.engine import Engine
from mailfilter.judge import Policy
from mailfilter.lesson import Label, Lesson, Origin
from mailfilter.mail.extract import extract
from mailfilter.store import open_store
from mailfilter.store.history import Entry
from mailfilter.store.history.review import Review, ReviewList
from mailfilter.store.lessons import PackedLesson
from mailfilter.store.packing import pack_extract
from mailfilter.store.searching import Search
from mailfilter.store.sqlite import FILE_NAME
from mailfilter.store.sqlite.backups import Backups
from mailfilter.store.sqlite.plain_database import PAGE_BYTES, Sqlite
from mailfilter.store.web_tokens import WebTokens
from mailfilter.teach.door import maintain, record

BATCH = 20_000
REPEATS = 3

# Nothing listens for this account, and its password command fails before any connection is tried.
CONFIG = """
[store]
url = "{url}"
[web]
listen = "127.0.0.1:{port}"
[[account]]
name = "home"
host = "127.0.0.1"
user = "me"
password_command = "false"
"""


def read_corpus(index):
    lines = [line.split(maxsplit=1) for line in index.read_text().splitlines()[:2000]]
    return [(Label(label), extract((index.parent / path).read_bytes())) for label, path in lines]


def decisions(corpus, count, in_account_share, chance):
    packed = itertools.cycle([(label, mail, pack_extract(mail)) for label, mail in corpus])
    now = time.time()
    for number, (label, mail, stored) in enumerate(itertools.islice(packed, count)):
        in_account, is_spam = chance.random() < in_account_share, label is Label.SPAM
        action = ("junked" if is_spam else "kept") if in_account else ("tagged" if is_spam else "passed")
        at, key = now - 89 * 86400 * (1 - number / count), chance.randbytes(16).hex()
        score = 0.99 * is_spam + chance.random() / 100
        verdict = "unsure" if not is_spam and number % 10 == 0 else label.value
        entry = Entry(at, "milter", "default", key, action, "score", mail.sender, mail.subject, verdict, score)
        yield entry._replace(account="home", extract=stored) if in_account else entry


def fill(store, corpus, args):
    """Returns the key of a message in the account."""
    chance, engine = random.Random(1), Engine(store, Policy())
    taught = itertools.islice(itertools.cycle(corpus), args.lessons)
    record(engine, [Lesson(replace(mail, key=chance.randbytes(16).hex()), label) for label, mail in taught])
    report = PackedLesson.of(Lesson(corpus[0][1], Label.SPAM, Origin.REPORTED))
    entries = decisions(corpus, args.decisions, args.in_account, chance)
    while batch := list(itertools.islice(entries, BATCH)):
        store.history.record(batch)
        # One in a hundred is reported, as the figures of `status` come from such lessons.
        missed = [each for each in batch[::100] if each.verdict != "spam"]
        store.lessons.add("default", [report._replace(key=each.key, taught_at=each.at) for each in missed])
    maintain(engine)
    if args.store_url:
        store.database.query("VACUUM ANALYZE")  # As autovacuum would have, over those days.
    return Review(store.database, "home").entries(ReviewList.JUNKED, Search(), 1)[0].key


def time_command(base, *arguments, repeats=REPEATS):
    runs = []
    for _ in range(repeats):
        began = time.perf_counter()
        process = subprocess.Popen([*base, *arguments], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, arguments
        runs.append((time.perf_counter() - began, usage.ru_utime + usage.ru_stime))
    name = " ".join(Path(word).name for word in arguments)
    print(f"{name:<48}{min(runs)[0]:7.2f} s {min(runs)[1]:7.2f} s CPU", flush=True)


def time_page(base, port, token, key):
    fetch = build_opener(ProxyHandler({})).open
    paths = ["/", "/?account=home", "/?q=nosuchword", f"/message?account=home&key={key}", "/metrics"]
    paths += [f"/review?list={name}" for name in ReviewList]
    paths += ["/review?list=junked&q=nosuchword", "/review?list=junked&skip=10000", "/review?list=unsure&q=nosuchword"]
    with subprocess.Popen([*base, "run"], stderr=subprocess.PIPE, text=True) as daemon:
        try:
            assert any("ready" in line for line in daemon.stderr)
            for path in paths:
                runs = []
                for _ in range(REPEATS):
                    began = time.perf_counter()
                    fetch(
                        Request(f"http://127.0.0.1:{port}{path}", headers={"Authorization": f"Bearer {token}"})
                    ).read()
                    runs.append(time.perf_counter() - began)
                print(f"GET {path[:40]:<44}{min(runs):7.3f} s", flush=True)
        finally:
            daemon.terminate()


def time_repair(base, state):
    began, used = time.perf_counter(), time.process_time()
    Backups(state, 3).take_daily()
    print(f"{'the daily backup':<48}{time.perf_counter() - began:7.2f} s {time.process_time() - used:7.2f} s CPU")
    for table in ("listed_senders", "lessons", "history"):
        with closing(Sqlite(state / FILE_NAME)) as database:
            [(page,)] = database.query("SELECT rootpage FROM sqlite_master WHERE name = ?", [table])
        with (state / FILE_NAME).open("r+b") as file:
            file.seek((page - 1) * PAGE_BYTES)
            file.write(bytes(PAGE_BYTES))
        print(f"without the top page of {table}:")
        time_command(base, "repair", repeats=1)
        subprocess.run([*base, "repair", "--discard"], check=True, capture_output=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("index", type=Path)
    parser.add_argument("--decisions", type=int, default=1_000_000)
    parser.add_argument("--in-account", type=float, default=0.1, metavar="SHARE", help="of the decisions")
    parser.add_argument("--lessons", type=int, default=20_000)
    parser.add_argument("--store-url", default="", help="an empty PostgreSQL database, which is left filled")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        config, state, backup = (Path(scratch, name) for name in ("config.toml", "state", "backup"))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        config.write_text(CONFIG.format(url=args.store_url, port=port))
        with closing(open_store(state, load_config(config).store)) as store:
            key, token = fill(store, read_corpus(args.index), args), WebTokens(store.database).issue()
        print(f"{args.decisions:,} decisions and {args.lessons:,} lessons; the best of {REPEATS} runs")

        base = [sys.executable, "-m", "mailfilter", "--config", config, "--state-dir", state]
        for command in (
            "status",
            "status --clues",
            "history",
            "history nosuchword",
            "history --action rescued",
            "history --for nobody@example.org",
            "history --unsure nosuchword",
            f"explain {key[:12]}",
            f"undo --dry-run {key[:12]}",
            "undo --dry-run --since 1d",
        ):
            time_command(base, *command.split())
        time_page(base, port, token, key)
        time_command(base, "export", str(backup), repeats=1)
        print(f"the backup takes {backup.stat().st_size / 1e6:.0f} MB")
        fresh = Path(scratch, "fresh")
        time_command([*base[:4], os.devnull, "--state-dir", fresh], "import", str(backup), repeats=1)
        print(f"the store takes {sum(file.stat().st_size for file in fresh.glob('*.db*')) / 1e6:.0f} MB in SQLite")
        time_repair([*base[:4], os.devnull, "--state-dir", fresh], fresh)


if __name__ == "__main__":
    main()
