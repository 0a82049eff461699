"""One logged-in IMAP connection. Blocking, for one thread at a time.

Every failure is an ImapError. Nothing here sends EXPUNGE without UIDs, or CLOSE: either would destroy whatever the
user has flagged as deleted. Mail is fetched with PEEK, so it stays unread.

imaplib sends commands and reads responses, and imapclient parses them. IDLE is done here, as imaplib has none before
Python 3.14 and imapclient's misses news.
"""

import imaplib
import re
import socket
import ssl
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from imapclient.response_parser import parse_fetch_response, parse_response

from mailfilter import __version__
from mailfilter.config.login import Login
from mailfilter.imap.failures import ImapError, Refused, Unavailable, login_refusal, refusal, text_of, translating
from mailfilter.imap.framing import Reader, decode_name, encode_name, uid_sets, uids_in, with_name_quoted

# RFC 9051, appendix E. A server need not name them.
_PART_OF_REV2 = frozenset({"IDLE", "MOVE", "NAMESPACE", "SPECIAL-USE", "UIDPLUS"})

_UID = re.compile(rb"[( ]UID (\d+)", re.I)
_ALL = re.compile(rb" ALL ([\d:,]+)", re.I)
_BAD = re.compile(r"command error: BAD \[b.(.*).\]", re.S)  # How imaplib raises that answer.
_IDLE_TAG = b"I1 "

imaplib.AllowedVersions += ("IMAP4REV2",)  # type: ignore[attr-defined]  # Or it hangs up on a server without rev1.

Fetched = dict[bytes, Any]


class ListedFolder(NamedTuple):
    name: str
    attributes: frozenset[str] = frozenset()  # In lower case.
    separator: str = "/"
    is_personal: bool = True


@dataclass(frozen=True)
class Secret:
    value: str = field(repr=False)
    is_token: bool = False


class FolderStatus(NamedTuple):
    """While this stays the same, a folder has had no arrivals."""

    validity: int
    next_uid: int | None  # Not all servers say.
    exists: int


@cache
def _tls_context(ca_file: Path | None, changed_at: float) -> ssl.SSLContext:
    """Shared, because the system's certificates take a megabyte and tens of milliseconds to load."""
    return ssl.create_default_context(cafile=ca_file)


class Connection:
    def __init__(self, login: Login, secret: Secret, timeout: float) -> None:
        self._server = f"{login.host}:{login.effective_port}"
        self._timeout = timeout
        self._translating = partial(translating, self._server, timeout)
        self._is_idling = False
        self.has_arrivals = self.has_departures = False  # Heard of since the folder was selected.
        self.wire_names: dict[str, bytes] = {}  # As the server last listed them.
        self._namespaces: Any = None
        self.selected: str | None = None
        self._lasting_flags: frozenset[str] = frozenset()
        self._imap: Any
        tls = self._trust(login)
        with self._translating():
            kind = partial(imaplib.IMAP4_SSL, ssl_context=tls) if login.security == "tls" else imaplib.IMAP4
            self._imap = kind(login.host, login.effective_port, timeout=timeout)
        try:
            with self._translating():
                self._imap.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if login.security == "starttls":
                    self._imap.starttls(tls)
                self._reader = Reader(self._imap.socket())
                self._imap.read, self._imap.readline = self._reader.read, self._reader.readline
                self._log_in(login.user, secret)
            self.capabilities = self._introduce()
            self.can_idle = "IDLE" in self.capabilities
            self._is_utf8 = "UTF8=ONLY" in self.capabilities or self.capabilities.isdisjoint({"IMAP4", "IMAP4REV1"})
            limits = re.findall(r"\b(?:MESSAGE|SAVE)LIMIT=([1-9]\d*)", " ".join(self.capabilities))  # RFC 9738
            self._most_messages = min(map(int, limits), default=sys.maxsize)  # For one command.
        except BaseException:
            self.close()
            raise

    def list_folders(self) -> list[ListedFolder]:
        # Servers without SPECIAL-USE often show the roles in a plain LIST all the same.
        command = "XLIST" if "XLIST" in self.capabilities and "SPECIAL-USE" not in self.capabilities else "LIST"
        foreign = tuple(prefix for kind in (1, 2) for prefix in self._prefixes(kind) if prefix)
        listing, self.wire_names = [], {}
        with self._translating():
            lines = self._run(command, '""', '"*"').get(command, [])
            for response in _responses(lines):
                attributes, separator, raw, *_ = parse_response([with_name_quoted(line) for line in response if line])
                wire_name = raw if isinstance(raw, bytes) else b"NIL" if raw is None else b"%d" % raw
                name = decode_name(wire_name, self._is_utf8)
                if not re.search(rb"[\0\r\n]", wire_name):
                    self.wire_names[name] = wire_name
                    between = (separator or b"").decode()
                    listing.append(
                        ListedFolder(name, lowered(attributes), between, not (name + between).startswith(foreign))
                    )
        return listing

    def create(self, name: str) -> None:
        """At the top of the user's own folders. A / in the name stands for the server's separator."""
        separator = next((folder.separator for folder in self.list_folders() if folder.separator), "/")
        prefix = next(iter(self._prefixes(0)), "")
        path = self._quoted(prefix + name.replace("/", separator).removeprefix(prefix))
        self._run("CREATE", path)
        with suppress(Refused):
            self._run("SUBSCRIBE", path)

    def status(self, folder: str) -> FolderStatus:
        with self._translating():
            line = self._run("STATUS", self._quoted(folder), "(UIDVALIDITY UIDNEXT MESSAGES)")["STATUS"][-1]
            found = {item: int(value) for item, value in re.findall(rb"(\w+) (\d+)", line.upper().rpartition(b"(")[2])}
            return FolderStatus(found.get(b"UIDVALIDITY", 0), found.get(b"UIDNEXT"), found.get(b"MESSAGES", 0))

    def select(self, folder: str) -> FolderStatus:
        self.selected = None
        answers = self._run("SELECT", self._quoted(folder))
        self._imap.state, self.selected = "SELECTED", folder
        self.has_arrivals = self.has_departures = False
        with self._translating():
            self._lasting_flags = lowered(answers.get("PERMANENTFLAGS", [b"\\*"])[-1].strip(b"()").split())
            next_uid = int(answers["UIDNEXT"][-1]) if "UIDNEXT" in answers else None
            return FolderStatus(int(answers.get("UIDVALIDITY", [0])[-1]), next_uid, int(answers["EXISTS"][-1]))

    def search(self, criteria: str) -> list[int]:
        """UIDs, ascending. The criteria are sent as they are."""
        found: set[int] = set()
        below, rest = sys.maxsize, criteria
        with self._translating():
            while True:
                answers = self._run("UID", "SEARCH", rest)
                found.update(int(word) for line in answers.get("SEARCH", []) for word in line.split() if word.isdigit())
                for line in answers.get("ESEARCH", []):
                    found.update(uids_in(b"".join(_ALL.findall(line)[:1]).decode()))
                # RFC 9738, 3.1: the server has looked at the newest messages only, down to the UID that it names.
                lowest = [int(uid) for code in answers.get("MESSAGELIMIT", []) for uid in code.split()[1:2]]
                if not lowest or not 1 < lowest[0] < below:
                    return sorted(found)
                below, rest = lowest[0], f"UID 1:{lowest[0] - 1} {criteria}"

    def uids_at(self, first: int, last: int) -> list[int]:
        """Of the messages at these positions, counted from 1. Some servers take the set in a UID SEARCH for UIDs."""
        with self._translating():
            answers = (
                self._run("FETCH", some, "(UID)") for some in uid_sets(range(first, last + 1), self._most_messages)
            )
            lines = [line for each in answers for line in each.get("FETCH", [])]
            return sorted({int(found[1]) for line in lines if (found := _UID.search(line))})

    def fetch(self, uids: Collection[int], items: str) -> dict[int, Fetched]:
        """Messages that have gone are left out."""
        try:
            return self._fetch(uids, items)
        except Unavailable as error:
            # If the server has other messages and withholds them too, it is not these that are to blame.
            others = [uid for uid in self.search("ALL") if uid not in uids]
            if others and not any(self._serves(uid, items) for uid in {*others[:2], *others[-2:]}):
                raise
            raise Refused(str(error)) from None

    def keeps_keyword(self, keyword: str) -> bool:
        """In the selected folder."""
        return not self._lasting_flags.isdisjoint({"\\*", keyword.lower()})

    def move(self, uids: Collection[int], target: str) -> None:
        self._for_each("MOVE", uids, self._quoted(target))

    def copy(self, uids: Collection[int], target: str) -> None:
        self._for_each("COPY", uids, self._quoted(target))

    def add_flags(self, uids: Collection[int], flags: str) -> None:
        self._for_each("STORE", uids, "+FLAGS.SILENT", f"({flags})")

    def remove_flags(self, uids: Collection[int], flags: str) -> None:
        self._for_each("STORE", uids, "-FLAGS.SILENT", f"({flags})")

    def expunge(self, uids: Collection[int]) -> None:
        """Needs UIDPLUS."""
        self._for_each("EXPUNGE", uids)

    def append(self, folder: str, message: bytes) -> None:
        self._imap.literal = message
        self._run("APPEND", self._quoted(folder))

    def start_idling(self) -> bool:
        """The next command ends it. False if the server has no IDLE, or turns out to refuse it."""
        if self.can_idle and not self._is_idling:
            with self._translating():
                self._imap.send(_IDLE_TAG + b"IDLE\r\n")
                self._is_idling = True
                while self.can_idle and not self._hear().startswith(b"+"):
                    self.can_idle = self._is_idling
        return self.can_idle

    def fileno(self) -> int:
        return int(self._imap.socket().fileno())

    def listen(self, is_readable: bool) -> None:
        """Take in what the server has sent to an idling connection."""
        with self._translating():
            while is_readable or self._reader.has_more():
                self._hear()
                is_readable = False
        self.has_arrivals |= not self._is_idling  # The server has ended the IDLE, so we may have missed some.

    def log_out(self) -> None:
        with suppress(ImapError), self._translating():
            self._imap.socket().settimeout(min(self._timeout, 2))
            self._stop_idling()
            self._imap.logout()

    def cut(self) -> None:
        """Make the command in flight fail. Safe from any thread."""
        with suppress(OSError):
            socket.socket.shutdown(self._imap.socket(), socket.SHUT_RDWR)

    def close(self) -> None:
        with suppress(OSError):
            self._imap.shutdown()

    def _trust(self, login: Login) -> ssl.SSLContext | None:
        if login.security == "none":
            return None
        try:
            return _tls_context(login.ca_file, login.ca_file.stat().st_mtime if login.ca_file else 0)
        except OSError as error:
            raise ImapError(f"cannot read certificates from ca_file {login.ca_file}: {error.strerror}") from None

    def _log_in(self, user: str, secret: Secret) -> None:
        try:
            if secret.is_token:
                # A refusal comes as a second challenge, which wants an empty answer.
                answers = iter([f"user={user}\1auth=Bearer {secret.value}\1\1"])
                self._imap.authenticate("XOAUTH2", lambda _: next(answers, ""))
            elif (user + secret.value).isascii() and "LOGINDISABLED" not in self._imap.capabilities:
                self._imap.login(_quote(user.encode()).decode(), secret.value)
            else:
                self._imap.authenticate("PLAIN", lambda _: f"\0{user}\0{secret.value}")
        except imaplib.IMAP4.abort:
            raise
        except imaplib.IMAP4.error as error:
            said = text_of(error.args[0]).replace(secret.value, "...")
            raise login_refusal(self._server, user, said, is_token=secret.is_token) from None

    def _introduce(self) -> frozenset[str]:
        try:
            words = b" ".join(self._run("CAPABILITY").get("CAPABILITY", []))
        except Refused as error:
            raise ImapError(str(error)) from None
        capabilities = frozenset(text_of(words).upper().split())
        if "ID" in capabilities:  # NetEase refuses SELECT until it has had this.
            with suppress(Refused):
                self._run("ID", f'("name" "mailfilter" "version" "{__version__}")')
        if "UTF8=ONLY" in capabilities:  # RFC 6855, 6
            self._run("ENABLE", "UTF8=ACCEPT")
        return capabilities | _PART_OF_REV2 if "IMAP4REV2" in capabilities else capabilities

    def _prefixes(self, kind: int) -> list[str]:
        """Of the user's own folders (0), other users' (1) or shared ones (2): RFC 2342."""
        with self._translating():
            if self._namespaces is None:
                self._namespaces = (None, None, None)
                with suppress(Refused):
                    if "NAMESPACE" in self.capabilities:
                        self._namespaces = parse_response(self._run("NAMESPACE")["NAMESPACE"])
            return [decode_name(namespace[0], self._is_utf8) for namespace in self._namespaces[kind] or ()]

    def _quoted(self, folder: str) -> bytes:
        return _quote(self.wire_names.get(folder) or encode_name(folder, self._is_utf8))

    def _fetch(self, uids: Collection[int], items: str) -> dict[int, Fetched]:
        found: dict[int, Fetched] = {}
        with self._translating():
            for some in uid_sets(uids, self._most_messages):
                # One by one, since an EXPUNGE among the responses gives two messages the same position.
                for response in _responses(self._run("UID", "FETCH", some, f"(UID {items})").get("FETCH", [])):
                    for answer in parse_fetch_response(response, uid_is_key=False).values():
                        found.setdefault(answer.get(b"UID", 0), {}).update(answer)
        return {uid: found[uid] for uid in uids if uid in found}

    def _serves(self, uid: int, items: str) -> bool:
        with suppress(Unavailable):
            return bool(self._fetch([uid], items))
        return False

    def _for_each(self, command: str, uids: Collection[int], *arguments: str | bytes) -> None:
        for some in uid_sets(uids, self._most_messages):
            self._run("UID", command, some, *arguments)

    def _run(self, command: str, *arguments: str | bytes) -> dict[str, list[Any]]:
        """Returns the untagged responses."""
        answers: dict[str, list[Any]] = {}
        with self._translating():
            self._stop_idling()
            self._imap.untagged_responses = answers
            try:
                outcome, said = self._imap.xatom(command, *arguments)
            except imaplib.IMAP4.error as error:
                if not (bad := _BAD.search(str(error))):
                    raise
                outcome, said = "BAD", [bad[1]]
            finally:
                self._imap.untagged_responses = {}
                self.has_arrivals |= "EXISTS" in answers
                self.has_departures |= "EXPUNGE" in answers
        if outcome != "OK":
            raise refusal(self._server, str(arguments[0]) if command == "UID" else command, said)
        return answers

    def _stop_idling(self) -> None:
        if self._is_idling:
            self._imap.send(b"DONE\r\n")
        while self._is_idling:
            self._hear()

    def _hear(self) -> bytes:
        """One line of an IDLE."""
        line = self._reader.readline()
        if line.upper().startswith(b"* BYE"):
            raise imaplib.IMAP4.abort(text_of(line[5:].strip()))
        self._is_idling &= not line.startswith(_IDLE_TAG)
        self.has_arrivals |= bool(re.match(rb"\* \d+ +EXISTS", line, re.I))
        self.has_departures |= bool(re.match(rb"\* \d+ +(EXPUNGE|FETCH .*\\Deleted)", line, re.I))
        return line


def lowered(flags: Sequence[bytes | int | None]) -> frozenset[str]:
    return frozenset(text_of(flag).lower() for flag in flags)


def _responses(lines: Sequence[Any]) -> Iterator[Sequence[Any]]:
    """imaplib gives a pair for each literal of a response, and then the rest of it as bytes."""
    start = 0
    for end, line in enumerate(lines, start=1):
        if isinstance(line, bytes):
            yield lines[start:end]
            start = end


def _quote(text: bytes) -> bytes:
    return b'"%s"' % text.replace(b"\\", b"\\\\").replace(b'"', b'\\"')
