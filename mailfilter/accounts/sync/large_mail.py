"""Which bytes of a large message are worth downloading: all but the insides of its largest parts.

What is left is the same message with smaller parts, so it gives the same key and the same text.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from mailfilter.mail.body import bytes_read_at_each_end
from mailfilter.mail.extract import READ_BYTES

MAX_GAPS = 10  # Each costs a command.
MIN_GAP = 32 << 10


class Leaf(NamedTuple):
    size: int
    read_at_each_end: int


def ranges_to_fetch(body_structure: Any, size: int, fetched: int) -> list[range]:
    """After the first `fetched` bytes. There are none if those hold all the text."""
    try:
        leaves = list(_leaves(body_structure))
    except (TypeError, ValueError, IndexError, AttributeError):  # The server gave none that makes sense.
        leaves = [Leaf(size, size)]
    # The server tells sizes but no offsets. Headers and boundaries move each part on by no more than their sum.
    slack = max(0, size - sum(leaf.size for leaf in leaves))
    gaps, earliest, end_of_text = [], 0, 0
    for leaf_size, read in leaves:
        gaps.append(range(max(earliest + slack + read, fetched), earliest + leaf_size - read))
        earliest += leaf_size
        end_of_text = earliest + slack if read else end_of_text
    widest = [gap for gap in sorted(gaps, key=len)[-MAX_GAPS:] if len(gap) >= MIN_GAP]
    return _around(sorted(widest, key=lambda gap: gap.start), fetched, min(end_of_text, READ_BYTES))


def _around(gaps: list[range], first: int, last: int) -> list[range]:
    starts, stops = [first, *(gap.stop for gap in gaps)], [*(gap.start for gap in gaps), last]
    return [piece for start, stop in zip(starts, stops, strict=True) if (piece := range(start, min(stop, last)))]


def _leaves(body: Any) -> Iterator[Leaf]:
    """RFC 3501, 7.4.2."""
    if isinstance(body[0], list):
        for child in body[0]:
            yield from _leaves(child)
    else:
        kind = b"/".join(body[:2]).decode("latin-1").lower()
        size, names = int(body[6]), ["", *_strings(body[2:])]
        yield Leaf(size, max(bytes_read_at_each_end(kind, name, size) for name in names))


def _strings(fields: Any) -> Iterator[str]:
    """A file's name may stand in either of two lists of parameters."""
    if isinstance(fields, bytes):
        yield fields.decode("latin-1")
    elif isinstance(fields, tuple):
        for field in fields:
            yield from _strings(field)
