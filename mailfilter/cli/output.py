"""What commands print: JSON lines, a progress bar, and this program's name."""

import json
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

_BEYOND_ASCII = re.compile(rb"[\x7f-\xff]+")


def json_lines(values: Iterable[object]) -> bytes:
    """In ASCII, so that no character from mail can act on a terminal."""
    lines = msgspec.json.Encoder().encode_lines(values)
    return _BEYOND_ASCII.sub(lambda found: json.dumps(found[0].decode())[1:-1].encode(), lines)


def json_line(value: object) -> str:
    return json_lines([value]).decode().rstrip()


@contextmanager
def progress(total_bytes: int, *, wanted: bool = True) -> Iterator[Callable[[int], object]]:
    """Gives a function to call with each number of bytes done. Scripts see no bar, and do not import one."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda size: None
        return
    from tqdm import tqdm

    with tqdm(total=total_bytes or None, unit="B", unit_scale=True, delay=0.5, leave=False) as bar:
        yield bar.update


def program() -> str:
    """For a command that the user is to type. In a checkout's .venv, it is not on the PATH."""
    script = Path(sys.argv[0])
    if script.name != "mailfilter":
        return f"{shlex.quote(sys.executable)} -m mailfilter"
    return script.name if shutil.which(script.name) == str(script) else shlex.quote(sys.argv[0])
