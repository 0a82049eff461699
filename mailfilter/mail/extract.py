"""The bounded extract of a message: all that is scored, and all that a lesson stores."""

import re

import msgspec

from mailfilter.mail.addresses import addresses_in, display_name, read_sender
from mailfilter.mail.authentication import leading_results
from mailfilter.mail.body import Body, read_body, read_documents
from mailfilter.mail.decoding import decode_field, is_encoded
from mailfilter.mail.fields import Fields, read_fields
from mailfilter.mail.letters import plain_letters
from mailfilter.mail.message_key import KEY_BYTES, message_key, untagged
from mailfilter.mail.structure import outline

READ_BYTES = 32 << 20  # Nothing past this is looked at.
MAX_TEXT = 2000
MAX_FIELD = 400
MAX_LINK = 80
MAX_UNSUBSCRIBE = 1500
MAX_REPEATS = 20  # Of one field.
FEW_LETTERS = 80
POSTER = "[nothing but a picture that is a link]"  # The text of such mail. A trait would weigh too little.
COVER_NOTE = 600  # With a body of fewer letters, what the mail has to say is in its attachment.

# The headers that we read, and how many characters of each.
# An allow list, because every filter and provider invents verdict headers of its own.
HEADERS = {
    "received": 1000, "dkim-signature": 300,
    "to": 600, "cc": 600, "references": 400,
    **dict.fromkeys(["date", "from", "in-reply-to", "list-id", "message-id", "reply-to", "return-path", "sender"], 200),
    **dict.fromkeys([
        "auto-submitted", "content-language", "content-transfer-encoding", "content-type", "feedback-id", "importance",
        "list-unsubscribe", "list-unsubscribe-post", "mime-version", "organization", "precedence", "user-agent",
        "x-autoreply", "x-autorespond", "x-mailer", "x-msmail-priority", "x-priority",
    ], 80),
}  # fmt: skip

_WITH_NAMES = {"from", "to", "cc", "reply-to", "sender", "list-id", "organization"}  # These may be encoded.
_DKIM_SIGNER = re.compile(r"\b[acds]=[^;\s]{1,60}")
_NAME_WORD = re.compile(r"\w{3,}")
_MESSAGE_ID = re.compile(r"<[^<>\s]+>")


class Extract(msgspec.Struct, array_like=True):
    """Stored by position: add new fields at the end, with a default."""

    key: str
    sender: str = ""  # The From address, in lower case.
    subject: str = ""
    headers: dict[str, str] = {}  # Lower-case names; the values of a repeated header are one a line, topmost first.
    text: str = ""  # What a reader sees.
    links: str = ""
    attachments: str = ""  # "type/subtype filename", one a line.
    traits: str = ""  # Words for structure and tricks, such as "lookalike".
    full_text: str = ""  # Untidied, with what is hidden; empty if `text` has it all. For judging only: never stored.
    unsubscribe: str = ""  # The List-Unsubscribe field, of which `headers` has only the start.
    raw_header: bytes = b""  # For rules, which may name any field: never stored.
    passage: str = ""  # What of `full_text` decided its score, if any did. A stored decision is explained by it.

    @property
    def sender_name(self) -> str:
        """The display name; empty if there is none."""
        return display_name(self.headers.get("from", "").partition("\n")[0])

    @property
    def dated(self) -> int:
        """When it says that it was sent; 0 if it does not."""
        from email.utils import mktime_tz, parsedate_tz  # Slow to import.

        try:
            parsed = parsedate_tz(self.headers.get("date", ""))
            return mktime_tz(parsed) if parsed else 0
        except (ValueError, OverflowError):
            return 0

    @property
    def is_automatic(self) -> bool:
        """A vacation reply, a bounce or a receipt. It goes to anyone, spammers included (RFC 3834, 5)."""
        said = {name: value.lower() for name, value in self.headers.items()}
        return (
            not said.get("auto-submitted", "no").startswith("no")
            or said.get("return-path") == "<>"
            or said.get("precedence") == "auto_reply"
            or said.get("content-type", "").startswith("multipart/report")
            or not said.keys().isdisjoint(["x-autoreply", "x-autorespond"])
        )

    def as_stored(self) -> "Extract":
        return msgspec.structs.replace(self, full_text="", raw_header=b"")

    def fields(self, *names: str) -> list[str]:
        """The values of the header fields of these names. An extract from the store has only those in HEADERS."""
        if not self.raw_header:
            stored = self.headers | {"subject": self.subject}
            return [stored[name] for name in map(str.lower, names) if name in stored]
        found = read_fields(self.raw_header)
        return [decode_field(value) for name in names for value in found.get(name.lower(), [])[:MAX_REPEATS]]

    def addresses(self, *header_names: str) -> list[str]:
        return [address for name in header_names for address in addresses_in(self.headers.get(name, ""))]

    def message_ids(self, *header_names: str) -> list[str]:
        return [found for name in header_names for found in _MESSAGE_ID.findall(self.headers.get(name, ""))]


def extract(message: bytes) -> Extract:
    message = message[:READ_BYTES]
    root, shown = outline(message)
    fields, headers, body = root.fields, _headers(root.fields, root.header), read_body(root, shown)
    traits = body.traits
    text = plain_letters(body.text, MAX_TEXT, traits)
    if len(text) < FEW_LETTERS:
        traits.append(_only_content(body))
    if not text and "linkedimage" in traits:
        text = POSTER
    if body.documents and len(text) < COVER_NOTE:
        body = body._replace(text=f"{body.text}\n{read_documents(body.documents)}")
        text = plain_letters(body.text, MAX_TEXT, traits)
    sender = read_sender(fields.get("from", []))[-MAX_FIELD:]
    name = plain_letters(display_name(headers.get("from", "").partition("\n")[0]), MAX_FIELD, traits).lower()
    if name and not any(word in sender for word in _NAME_WORD.findall(name)):
        traits.append("oddname")  # The facts say this too, but they fade as the model grows.
    subjects = dict.fromkeys(map(decode_field, fields.get("subject", [])[:2]))  # Readers differ in which they show.
    return Extract(
        message_key(message, has_sound_header=bool(fields) and not root.has_strays),
        sender,
        plain_letters(untagged(" ".join(subjects)[:MAX_FIELD]), MAX_FIELD, traits),
        headers,
        text,
        " ".join(dict.fromkeys([link[:MAX_LINK] for link in body.links]))[:MAX_FIELD],
        "\n".join(body.attachments)[:MAX_FIELD],
        " ".join(dict.fromkeys(traits)),
        full_text=f"{body.text} {body.hidden}" if body.hidden or len(body.text) > MAX_TEXT else "",
        # Of several, a DKIM signature covers the last (RFC 6376, 5.4.2).
        unsubscribe=decode_field(fields.get("list-unsubscribe", [""])[-1])[:MAX_UNSUBSCRIBE],
        raw_header=root.header,
    )


def _headers(fields: Fields, header: bytes) -> dict[str, str]:
    headers = {name: "\n".join(values)[: HEADERS[name]] for name, values in reversed(fields.items()) if name in HEADERS}
    for name in _WITH_NAMES & headers.keys():
        if is_encoded(headers[name]):
            encoded = "\n".join(fields[name])[: 4 * HEADERS[name]].split("\n")[:MAX_REPEATS]
            headers[name] = "\n".join(map(decode_field, encoded))[: HEADERS[name]]
    if "authentication-results" in fields:
        headers["authentication-results"] = leading_results(header[:KEY_BYTES])
    if "dkim-signature" in headers:
        headers["dkim-signature"] = " ".join(_DKIM_SIGNER.findall(headers["dkim-signature"]))
    return headers


def _only_content(body: Body) -> str:
    kinds = " ".join(body.attachments).lower()
    return "onlypdf" if "pdf" in kinds else "onlyimage" if "image" in body.traits or "image/" in kinds else "fewwords"
