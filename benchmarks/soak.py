"""One daemon under steady IMAP, milter and SMTP load, with a user who corrects it.

    python -m benchmarks.soak INDEX [--minutes 30]

Prints memory and open files as it goes, then accounts for every message. Exits 1 if any count is off.
"""

import argparse
import re
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import chain, count, islice
from pathlib import Path

from benchmarks.labelled import print_row
from benchmarks.processes import open_files, resident_mb
from benchmarks.transit_rig import Mail, loopback, taught_and_unseen, taught_home
from mailfilter.config.sections import StoreSettings
from mailfilter.store import open_store
from mailfilter.store.history import DECISIONS, Action
from tests.mta.clients import MilterClient, SmtpClient
from tests.mta.next_hop import NextHop
from tests.servers.daemon import daemon, write_config
from tests.servers.dovecot import User, dovecot

PER_SECOND = {"imap": 3, "milter": 40, "smtp": 40}
PER_CONNECTION = 20
HUGE_EVERY, HUGE_TAIL = 500, (b"x" * 76 + b"\r\n") * 65_000
WHIM_EVERY = 25  # The user also moves some mail that was in its place, or corrections would soon run out.
DRAGS = frozenset({Action.REPORTED, Action.RESCUED, Action.REFILED})
LOOK_SECONDS = 10  # The user looks at mail once it is this old.
SAMPLES = 10

_NUMBER = re.compile(rb"<soak\.\w+\.(\d+)@")
_MESSAGE_ID = re.compile(rb"(?im)^Message-ID:")


class Stream:
    """The corpus over and over, each message with a Message-ID of its own, at a steady pace until the end."""

    def __init__(self, door: str, mail: Mail, ending: threading.Event) -> None:
        self._door, self._mail, self._ending = door, mail, ending
        self.sent_at: list[float] = []

    def __iter__(self) -> Iterator[bytes]:
        started = time.monotonic()
        for number in count():
            if self._ending.wait(started + number / PER_SECOND[self._door] - time.monotonic()):
                return
            message = _MESSAGE_ID.sub(b"X-Old-ID:", self._mail[number % len(self._mail)][1].rstrip() + b"\n")
            message = re.sub(rb"\r?\n", b"\r\n", re.sub(rb"\AFrom .*\n|\0", b"", message))
            self.sent_at.append(time.monotonic())
            identifier = f"Message-ID: <soak.{self._door}.{number}@example.org>\r\n".encode()
            yield identifier + message + (b"" if (number + 1) % HUGE_EVERY else HUGE_TAIL)

    def is_spam(self, number: int) -> bool:
        return self._mail[number % len(self._mail)][0] == "spam"


def connections(stream: Stream) -> Iterator[Iterator[bytes]]:
    messages = iter(stream)
    for first in messages:
        yield chain([first], islice(messages, PER_CONNECTION - 1))


def feed_milter(stream: Stream, address: str) -> int:
    """How many were tagged."""
    tagged = 0
    for messages in connections(stream):
        with MilterClient(address) as client:
            tagged += sum("verdict=" in client.status(message) for message in messages)
    return tagged


def feed_smtp(stream: Stream, address: str, next_hop: NextHop) -> int:
    """How many were given 250, and reached the next hop once, tagged and whole."""
    relayed = 0
    for messages in connections(stream):
        with SmtpClient(address) as client:
            for message in messages:
                is_accepted = client.send(message)[0].startswith("250")
                (_, copy), *more = next_hop.deliveries or [("", b"")]
                is_whole = (
                    len(copy) > len(message) and _NUMBER.search(copy)[0] in message and copy.endswith(message[-99:])
                )
                relayed += is_accepted and not more and is_whole and copy.startswith(b"X-Spam-Flag:")
                next_hop.deliveries.clear()
                next_hop.commands.clear()
    return relayed


def feed_inbox(stream: Stream, user: User) -> None:
    for message in stream:
        user.deliver(message)


def numbers_in(user: User, folder: str, criteria: str = "ALL") -> dict[int, int]:
    """Selects the folder, and gives the number of each message by its UID."""
    user.imap.select_folder(folder)
    uids, numbers = user.imap.search(criteria), {}
    for start in range(0, len(uids), 1000):
        for uid, data in user.imap.fetch(uids[start : start + 1000], ["ENVELOPE"]).items():
            if envelope := data.get(b"ENVELOPE"):
                numbers[uid] = int(_NUMBER.search(envelope.message_id)[1])
    return numbers


def correct(stream: Stream, user: User, ending: threading.Event) -> dict[int, str]:
    """Read new mail, and drag what is misplaced. Returns where each dragged message was put."""
    dragged = {}
    while not ending.wait(2):
        for folder, other in ("INBOX", "Junk"), ("Junk", "INBOX"):
            for uid, number in numbers_in(user, folder, "UNSEEN").items():
                if time.monotonic() - stream.sent_at[number] > LOOK_SECONDS:
                    user.imap.add_flags([uid], ["\\Seen"])
                    if stream.is_spam(number) != (folder == "Junk") or number % WHIM_EVERY == 0:
                        user.imap.move([uid], other)
                        dragged[number] = other
    return dragged


def watch(pid: int, seconds: float, streams: dict[str, Stream]) -> None:
    print_row(["Minute", *streams, "Resident MB, all processes", "Open files"], is_heading=True)
    for sample in range(SAMPLES + 1):
        time.sleep(seconds / SAMPLES if sample else 0)
        sent = (f"{len(stream.sent_at):,}" for stream in streams.values())
        print_row([f"{sample * seconds / SAMPLES / 60:.1f}", *sent, f"{resident_mb(pid):.1f}", open_files(pid)])


def history_counts(state: Path, actions: frozenset[str]) -> Counter[str]:
    with closing(open_store(state, StoreSettings())) as store:
        return Counter({door: sum(done[action] for action in actions) for door, done in store.history.totals().items()})


def soak(taught: Mail, unseen: Mail, seconds: float) -> dict[str, tuple[int, int]]:
    """For each thing that must add up, what was found and what was due."""
    ending, milter, smtp = threading.Event(), loopback(), loopback()
    streams = {door: Stream(door, unseen, ending) for door in PER_SECOND}
    with dovecot() as server, closing(NextHop()) as next_hop, taught_home(taught) as home:
        user, state = server.user(), home / "state"
        listeners = {"milter": {"listen": milter}, "smtp": {"listen": smtp, "relay": next_hop.address}}
        config = write_config(home / "config.toml", [user.account(name="imap")], **listeners)
        with daemon(config, state) as running, ThreadPoolExecutor(4) as pool:
            running.wait_until_watching()
            work = [
                pool.submit(feed_milter, streams["milter"], milter),
                pool.submit(feed_smtp, streams["smtp"], smtp, next_hop),
                pool.submit(correct, streams["imap"], server.user(user.name), ending),
                pool.submit(feed_inbox, streams["imap"], user),
            ]
            try:
                watch(running.process.pid, seconds, streams)
            finally:
                ending.set()
            tagged, relayed, dragged, _ = (job.result() for job in work)
            time.sleep(LOOK_SECONDS)  # For the watcher to catch up.
            status, complaints = running.stop(), re.findall(r"(?m)^\S+ \S+ (?:error|critical): .*", running.log())
        places = [(number, name) for name in ("INBOX", "Junk") for number in numbers_in(user, name).values()]
        decisions, corrections = history_counts(state, DECISIONS), history_counts(state, DRAGS)
    print(*complaints[:20], sep="\n")
    sent = {door: len(stream.sent_at) for door, stream in streams.items()}
    copies = Counter(number for number, _ in places)
    return {
        "Tagged by the milter": (tagged, sent["milter"]),
        "Relayed once and tagged": (relayed, sent["smtp"]),
        "In the mailbox exactly once": (Counter(copies.values())[1], sent["imap"]),
        "Still where the user put it": (len(dragged.items() & set(places)), len(dragged)),
        "Corrections in the history": (corrections["imap"], len(dragged)),
        **{f"Decisions in the history, {door}": (decisions[door], sent[door]) for door in sent},
        "Errors logged": (len(complaints), 0),
        "Exit status": (status, 0),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    parser.add_argument("--minutes", type=float, default=1.0)
    args = parser.parse_args()
    counts = soak(*taught_and_unseen(args.index), args.minutes * 60)
    print_row(["Accounting", "Found", "Due"], is_heading=True)
    for name, (found, due) in counts.items():
        print_row([name, f"{found:,}", f"{due:,}"])
    sys.exit(int(any(found != due for found, due in counts.values())))


if __name__ == "__main__":
    main()
