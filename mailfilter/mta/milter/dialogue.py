"""Our side of one MTA's connection: bytes in, bytes out, and no socket."""

from contextlib import closing
from dataclasses import dataclass, field

from mailfilter.mail.extract import READ_BYTES
from mailfilter.mta.checkpoint import Checkpoint
from mailfilter.mta.envelope import MAX_RECIPIENTS, Envelope, return_path
from mailfilter.mta.milter import packets
from mailfilter.mta.milter.trace import Trace
from mailfilter.mta.spool import HEAD_BYTES, Content, Spool
from mailfilter.mta.tagging import MAX_FIELDS, fields_to_tag

_STEPS_WITH_NEWS = (b"C", b"H", b"M", b"E")  # Postfix repeats its macros for every header field.


@dataclass(slots=True)
class Message:
    has_begun: bool = False
    has_body: bool = False
    sender: bytes = b""
    recipients: list[str] = field(default_factory=list)
    head: list[bytes] = field(default_factory=list)
    size: int = 0
    late_fields: list[bytes] = field(default_factory=list)
    rest: Spool | None = None

    def add_field(self, line: bytes) -> None:
        # Padding must not hide a forgery.
        if self.size >= HEAD_BYTES and len(self.late_fields) <= MAX_FIELDS and any(fields_to_tag(line)):
            self.late_fields.append(line)
        self._add(line)

    def add_body(self, chunk: bytes) -> None:
        if not self.has_body:
            self.has_body = True
            self._add(b"\r\n")
        self._add(chunk)

    def content(self) -> Content:
        head = b"".join(self.head)
        if not self.rest:
            return Content(head, head, self.size)
        with closing(self.rest):
            return Content(b"".join([head, *self.late_fields]), head + self.rest.content().whole, self.size)

    def _add(self, block: bytes) -> None:
        if self.size < HEAD_BYTES:
            self.head.append(block)
        else:
            self.rest = self.rest or Spool(READ_BYTES)
            self.rest.write(block)
        self.size += len(block)


class Dialogue:
    def __init__(self, checkpoint: Checkpoint, reject_threshold: float | None) -> None:
        self._checkpoint = checkpoint
        self._reject_threshold = reject_threshold
        self._reader = packets.PacketReader()
        self._options = 0
        self._awaited_steps = set(packets.NO_REPLY)  # Those that the MTA wants an answer to.
        self._separator = b": "
        self._trace = Trace()
        self._macros: dict[bytes, dict[bytes, bytes]] = {}  # By the step that they came with.
        self._message = Message()
        self.ended: tuple[Content, Envelope] | None = None  # A message that waits for `answer`.
        self.is_over = False

    @property
    def is_idle(self) -> bool:
        return not (self._message.has_begun or self._message.size or self.ended) and self._reader.is_between_packets

    def feed(self, data: bytes) -> bytes:
        """Returns the replies that are due, except one that waits for `answer`. Raises packets.ProtocolError."""
        replies = []
        for command, content in self._reader.feed(data):
            if self.ended:
                replies.append(self.answer(self.ended[0]))
            if command == packets.HEADER:  # Nine packets in ten.
                self._message.add_field(content[:-1].replace(b"\0", self._separator, 1) + b"\r\n")
            elif command in packets.NO_REPLY:
                self._note(command, content)
            else:
                replies.append(self._obey(command, content))
            if command in self._awaited_steps:
                replies.append(packets.CONTINUE)
        return b"".join(replies)

    def answer(self, content: Content) -> bytes:
        """The reply to the message that has `ended`."""
        assert self.ended
        envelope, self.ended = self.ended[1], None
        threshold = self._reject_threshold if self._trace.is_remote else None  # Or the refusal would be a bounce.
        decision = self._checkpoint.decide(content, envelope, threshold)
        self._checkpoint.record(decision)
        if decision.refusal:
            return packets.refusal(decision.refusal)
        return packets.edit_requests(decision.edits or [], self._options) + packets.CONTINUE

    def _note(self, step: int, content: bytes) -> None:
        """A step of the SMTP session, which we always let continue."""
        message = self._message
        if step == packets.BODY:
            message.add_body(content)
        elif step == packets.MAIL:
            self._message = Message(has_begun=True, sender=packets.address(content))
        elif step == packets.RECIPIENT:
            if len(message.recipients) < MAX_RECIPIENTS:
                message.recipients.append(packets.address(content).decode(errors="replace").lower())
            else:
                message.recipients[-1] = ""  # Too many to track: the site's own verdict stands for the rest.
        elif step == packets.CONNECT:
            self._trace = Trace(content)
        elif step == packets.HELO:
            self._trace.greet(content)

    def _obey(self, command: int, content: bytes) -> bytes:
        match command:
            case packets.END_OF_MESSAGE:
                self._message.add_body(content)
                self.ended = self._message.content(), self._envelope(self._message)
                self._forget_message()
            case packets.MACROS:
                if content.startswith(_STEPS_WITH_NEWS):
                    self._macros[content[:1]] = packets.macros(content)
            case packets.NEGOTIATE:
                self._options, reply = packets.negotiate(content)
                self._awaited_steps = {step for step, option in packets.NO_REPLY.items() if not self._options & option}
                self._separator = b":" if self._options & packets.LEADING_SPACE else b": "
                return reply
            case packets.ABORT:
                self._forget_message()
            case packets.QUIT_AND_REUSE:
                self._message, self._trace, self._macros = Message(), Trace(), {}
            case packets.QUIT:
                self.is_over = True
            case _:
                raise packets.ProtocolError(f"unknown command {chr(command)!a}")
        return b""

    def _forget_message(self) -> None:
        self._message = Message()
        self._macros.pop(b"M", None)
        self._macros.pop(b"E", None)

    def _envelope(self, message: Message) -> Envelope:
        macros: dict[bytes, bytes] = {}
        for some in self._macros.values():
            macros |= some
        if (login := macros.get(b"{auth_authen}", b"")) and b"@" not in login and b"@" in message.sender:
            login += b"@" + message.sender.rpartition(b"@")[2]
        return Envelope(
            message.recipients,
            return_path(message.sender) + self._trace.received(macros, message.recipients),
            macros.get(b"i", b"").decode(errors="replace"),
            self._trace.client,
            login.decode(errors="replace").lower(),
        )
