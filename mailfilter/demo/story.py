"""What happens in the demo. Each outcome is read back from the mail server, and an unexpected one is an error."""

import secrets
import textwrap
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from mailfilter.config.sections import StoreSettings
from mailfilter.demo.imap_server import imap_server
from mailfilter.demo.installation import Installation
from mailfilter.demo.mail_client import Letter, MailClient
from mailfilter.engine import DEFAULT_MODEL
from mailfilter.lesson import Label
from mailfilter.mail.extract import extract
from mailfilter.status.wording import percent
from mailfilter.store import Store, open_store
from mailfilter.store.history import DECISIONS, Action, Entry

ACCOUNT = "demo"
USER = "you@example.org"
SORTED_FOLDERS = ("Choir", "Receipts")


@contextmanager
def played() -> Iterator[str]:
    """Tell the story, then yield the link to the status page, which works until the block ends."""
    password = secrets.token_urlsafe()
    with (
        TemporaryDirectory(prefix="mailfilter-demo-") as folder,
        imap_server(USER, password) as port,
        closing(MailClient(port, USER, password)) as client,
    ):
        installation = Installation(Path(folder))
        _heading("A mail server starts on this machine, with some made-up mail")
        client.fill()
        _show(", ".join(f"{name}: {count}" for name, count in client.first_counts.items()))

        _heading("`mailfilter init` logs in and writes the config")
        flags = ["--name", ACCOUNT, "--host", "127.0.0.1", "--port", str(port), "--security", "none"]
        installation.run("init", USER, *flags, "--sort-into", *SORTED_FOLDERS, stdin=password)
        _show(installation.config.read_text())
        installation.poll_often()
        installation.turn_on_the_web_page()

        with closing(open_store(installation.state, StoreSettings())) as store, installation.daemon():
            Story(installation, client, store).tell()
            yield installation.run("web-link").strip()


class Story:
    def __init__(self, installation: Installation, client: MailClient, store: Store) -> None:
        self._installation = installation
        self._client = client
        self._store = store

    def tell(self) -> None:
        _heading("`mailfilter run` learns from the mail that is there, and moves none of it")
        self._await_first_lessons()

        _heading("New mail arrives")
        self._arrives(Letter("spam"), "Junk")
        self._arrives(Letter("ham"), "INBOX")

        _heading("Good mail is sorted, as you sorted it before")
        self._arrives(Letter("receipt"), "Receipts")
        self._arrives(Letter("choir"), "Choir")

        _heading("A new kind of spam gets through, and you drag it to Junk")
        pitch = Letter("pitch")
        self._arrives(pitch, "INBOX")
        self._client.drag(pitch, "INBOX", "Junk")
        self._await_entry(pitch, frozenset({Action.REPORTED}))
        _show("  you drag it to Junk, and the filter learns from that")

        _heading("Its sibling comes from another address, and follows it")
        self._arrives(Letter("pitch-again"), "Junk")

        _heading("`mailfilter block meetwell.example` is in force at once")
        _show(self._installation.run("block", "meetwell.example"))
        self._arrives(Letter("offer"), "Junk")

        _heading("Your provider's own filter puts good mail in Junk")
        misjudged = Letter("misjudged")
        self._client.deliver(misjudged, "Junk")
        self._await_entry(misjudged, frozenset({Action.POSSIBLY_GOOD}))
        _show(f"{misjudged.sender}: {misjudged.subject}\n  the status page lists it as possibly good")

        _heading("`mailfilter status` sums it up")
        _show(self._installation.run("status"))

    def _await_first_lessons(self) -> None:
        self._installation.wait_until("the filter had learned", lambda: "up to date" in self._installation.log())
        counts = self._store.lessons.counts(DEFAULT_MODEL)
        _show(f"{counts[Label.HAM]} good messages, and {counts[Label.SPAM]} spam")

    def _arrives(self, letter: Letter, expected: str) -> None:
        self._client.deliver(letter)
        decision = self._await_entry(letter, DECISIONS)
        folder = self._installation.wait_until(
            f"{letter.subject!r} was in {expected}", lambda: self._client.folder_of(letter) == expected and expected
        )
        outcome = "stays in the inbox" if folder == "INBOX" else f"moved to {folder}"
        _show(f"{letter.sender}: {letter.subject}\n  {outcome} (chance of spam: {percent(decision.score or 0)})")

    def _await_entry(self, letter: Letter, actions: frozenset[str]) -> Entry:
        key = extract(letter.content).key
        return self._installation.wait_until(
            f"the filter had noticed {letter.subject!r}",
            lambda: next(
                (each for each in self._store.history.of_message(ACCOUNT, key) if each.action in actions), None
            ),
        )


def _heading(text: str) -> None:
    print(f"\n{text}", flush=True)


def _show(text: str) -> None:
    print(textwrap.indent(text.strip("\n"), "    "), flush=True)
