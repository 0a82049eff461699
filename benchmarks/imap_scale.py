"""A very large mailbox, a backlog and `sweep`, on local Dovecot.

    python -m benchmarks.imap_scale INDEX [--messages 200000] [--backlog 5000]

The inbox holds short made-up messages under 1,500 of the index's ham; Junk holds 500 of its spam. The backlog is the
index's mail, delivered while the daemon is down, and its time includes the daemon's start.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path
from unittest.mock import patch

from benchmarks.imap_rig import ham_and_spam, labelled_mail, pour, scratch_site
from benchmarks.labelled import mailfilter
from benchmarks.processes import cpu_seconds, peak_megabytes
from mailfilter.accounts.cycle import Cycle
from mailfilter.accounts.learning.first_start import FirstStart
from mailfilter.accounts.sync.fetching import Fetcher
from mailfilter.accounts.sync.mailbox import Mailbox
from mailfilter.imap.connection import Connection
from mailfilter.login.credentials import connect
from mailfilter.store.mailbox.folders import Folders
from tests.accounts.site import Site
from tests.servers.daemon import daemon
from tests.servers.dovecot import SEEN, Server, dovecot

QUIET_CYCLES = 200
OLD_MESSAGE = b"From: a@example.org\r\nSubject: Note %d\r\nMessage-ID: <%d@example.org>\r\n\r\nAs agreed.\r\n"


def old_mail(count: int) -> Iterator[bytes]:
    return (OLD_MESSAGE % (number, number) for number in range(count))


def numbered(mail: list[bytes], count: int) -> Iterator[bytes]:
    return (b"Message-ID: <%d@example.org>\r\n%b" % each for each in enumerate(islice(cycle(mail), count)))


def seconds_until(condition: Callable[[], object], began: float) -> float:
    while not condition():
        assert time.monotonic() - began < 900, "still waiting"
        time.sleep(0.05)
    return time.monotonic() - began


def print_quiet_cycle(site: Site, size: int) -> None:
    context = site.context()
    [account] = context.config.account
    with connect(account, site.state_dir) as connection:
        fetcher = Fetcher(account.name, context.store.history)
        passes = Cycle(Mailbox(context, account, [connection], fetcher, lambda: None), FirstStart())
        while passes.run().is_busy:
            pass
        with patch.object(Connection, "_run", autospec=True, side_effect=Connection._run) as commands:
            passes.run(all_folders=True)
        wall, cpu = time.monotonic(), time.process_time()
        for _ in range(QUIET_CYCLES):
            passes.run(all_folders=True)
        wall, cpu = (
            (now - then) * 1000 / QUIET_CYCLES for now, then in ((time.monotonic(), wall), (time.process_time(), cpu))
        )
    print(f"quiet cycle, {size:,} messages: {commands.call_count} commands, {cpu:.2f} ms of CPU, {wall:.2f} ms in all")


def large_mailbox(server: Server, ham: list[bytes], spam: list[bytes], size: int) -> None:
    with scratch_site(server) as site:
        pour(site.user, "INBOX", [*old_mail(size - 2000), *ham[:1500]], SEEN)
        pour(site.user, "Junk", spam[:500])
        folders = Folders(site.store.database, site.name)
        began = time.monotonic()
        with daemon(site.config_path, site.state_dir) as running:
            seconds_until(folders.all, began)
            pour(site.user, "INBOX", spam[500:510])
            first = seconds_until(lambda: "junked" in site.store.history.totals().get(site.name, ()), began)
            listed = seconds_until(lambda: not folders.all()["INBOX"].unlisted, began)
            pid = running.process.pid
            print(f"first start, {size:,} messages: new spam junked after {first:.1f} s")
            print(f"  old mail all listed after {listed:.0f} s ({cpu_seconds(pid):.0f} s of CPU)")
            print(f"  peak resident memory: {peak_megabytes(pid):.0f} MB")
            running.stop()
        print_quiet_cycle(site, size)


def backlog(server: Server, ham: list[bytes], spam: list[bytes], mail: list[bytes], size: int) -> None:
    with scratch_site(server) as site:
        pour(site.user, "INBOX", ham[:100], SEEN)
        pour(site.user, "Junk", spam[:100])
        site.run_once()
        print_quiet_cycle(site, 200)
        pour(site.user, "INBOX", numbered(mail, size))
        began = time.monotonic()
        with daemon(site.config_path, site.state_dir) as running:
            seconds = seconds_until(
                lambda: sum(each.total() for each in site.store.history.totals().values()) >= size, began
            )
            cpu, junked = cpu_seconds(running.process.pid), site.store.history.totals()[site.name]["junked"]
        print(f"backlog of {size:,}, {junked:,} junked: {size / seconds:.0f} a second ({cpu:.1f} s of CPU)")


def sweep(server: Server, ham: list[bytes], spam: list[bytes], mail: list[bytes], size: int) -> None:
    with scratch_site(server) as site:
        pour(site.user, "INBOX", numbered(mail, size))
        pour(site.user, "INBOX", ham[:100], SEEN)
        pour(site.user, "Junk", spam[:100])
        began = time.monotonic()
        site.run_once()
        started = time.monotonic()
        mailfilter("--config", site.config_path, "--state-dir", site.state_dir, "sweep")
        seconds, junked = time.monotonic() - started, site.store.history.totals()[site.name]["junked"]
        print(f"inbox of {size:,}: first start {started - began:.1f} s; sweep {seconds:.1f} s, {junked:,} junked")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    parser.add_argument("--messages", type=int, default=200_000)
    parser.add_argument("--backlog", type=int, default=5000)
    args = parser.parse_args()
    mail = labelled_mail(args.index)
    ham, spam = ham_and_spam(mail)
    with dovecot(storage="mdbox") as server:
        backlog(server, ham, spam, [message for _, message in mail], args.backlog)
        for size in args.backlog // 5, args.backlog * 2:
            sweep(server, ham, spam, [message for _, message in mail], size)
        large_mailbox(server, ham, spam, args.messages)


if __name__ == "__main__":
    main()
