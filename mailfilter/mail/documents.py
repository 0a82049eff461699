"""The start of an attached PDF or Word file.

Their formats are too large to trust, so a child process reads them. It can open no file or socket, has little time and
memory, and ends when it has been idle for a while. If it fails, the document has no text and the next gets a new child.
"""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from select import select
from typing import Any

MAX_PAGES = 2
MAX_LETTERS = 10_000
MAX_XML_BYTES = 256 << 10
CPU_SECONDS = 0.2  # For one document. An invoice takes a few milliseconds.
WAIT_SECONDS = 5  # For a child that a busy machine does not run at all.
IDLE_SECONDS = 30
MEMORY_BYTES = 300 << 20

_lock = threading.Lock()
_children: dict[int, Connection] = {}  # By our own process id, so that forks share none.


def document_text(content: bytes) -> str:
    with _lock:
        child = _children.pop(os.getpid(), None)
        with suppress(OSError, EOFError):
            if child is None or child.poll():  # It has hung up.
                child = _start_child()
            child.send_bytes(content)
            if child.poll(WAIT_SECONDS):
                text = child.recv_bytes(4 * MAX_LETTERS).decode(errors="ignore")
                _children[os.getpid()] = child
                return text
    return ""


def _start_child() -> Connection:
    ours, theirs = Pipe()
    with theirs:
        command = [sys.executable, "-P", __file__]  # Without -P, our html.py would hide Python's.
        child = subprocess.Popen(command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, start_new_session=True)
    threading.Thread(target=child.wait, daemon=True).start()
    if not (ours.poll(WAIT_SECONDS) and ours.recv_bytes()):  # Until it reads, a large document would block us.
        raise TimeoutError
    return ours


def _serve(parent: Connection) -> None:
    import codecs
    import resource
    import signal
    from io import BytesIO
    from xml.etree.ElementTree import XMLPullParser
    from zipfile import ZipFile

    from pypdfium2 import PdfDocument

    def of_pdf(content: bytes) -> str:
        with PdfDocument(content) as pdf:
            return "\n".join(pdf[page].get_textpage().get_text_range() for page in range(min(len(pdf), MAX_PAGES)))

    def of_docx(content: bytes) -> str:
        parser: Any = XMLPullParser()
        with ZipFile(BytesIO(content)).open("word/document.xml") as xml:
            parser.feed(xml.read(MAX_XML_BYTES))
        ended = [(element.tag.rpartition("}")[2], element.text) for _, element in parser.read_events()]
        return "".join(text or "" if tag == "t" else " " for tag, text in ended if tag in ("t", "p", "br", "tab"))

    for encoding in ("cp437", "utf-16-le"):  # Those libraries could not load them later.
        codecs.lookup(encoding)
    for limit in (resource.RLIMIT_NOFILE, resource.RLIMIT_NPROC, resource.RLIMIT_CORE):
        resource.prlimit(0, limit, (0, 0))
    resource.prlimit(0, resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    with suppress(OSError, EOFError):
        parent.send_bytes(b"ready")
        while select([parent], [], [], IDLE_SECONDS)[0]:  # With no files allowed, poll() refuses.
            content, text = parent.recv_bytes(), ""
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # Its signal ends the process.
            with suppress(Exception):
                text = of_docx(content) if content.startswith(b"PK") else of_pdf(content)
            parent.send_bytes(text[:MAX_LETTERS].encode(errors="ignore"))


if __name__ == "__main__":
    _serve(Connection(0))
