"""Extracts and model states as compressed bytes: MessagePack in a Zstandard frame."""

import io
import threading
from typing import Any

import msgspec
import numpy as np
import zstandard

from mailfilter.mail.extract import Extract

DAMAGED = Extract("", subject="(damaged in the store)")

MAX_UNPACKED = 1 << 30

_ARRAY = 1
_LENGTH_BYTES = 4


class _Codecs(threading.local):
    """Zstandard contexts are costly to make and not safe to share."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_codecs = _Codecs()
_decode_extract = msgspec.msgpack.Decoder(Extract).decode


def pack_extract(extract: Extract) -> bytes:
    return _codecs.compress(msgspec.msgpack.encode(extract.as_stored()))


def unpack_extract(packed: bytes) -> Extract:
    """DAMAGED if it is, so that it costs nothing but itself until a repair finds it."""
    try:
        return _decode_extract(_unpacked(packed))
    except (zstandard.ZstdError, msgspec.DecodeError):
        return DAMAGED


def is_whole(packed: bytes) -> bool:
    """By its checksum."""
    try:
        return bool(_unpacked(packed))
    except zstandard.ZstdError:
        return False


def _unpacked(packed: bytes) -> bytes:
    if unpacked_size(packed) > MAX_UNPACKED:
        raise zstandard.ZstdError("its size is garbled")
    return _codecs.decompress(packed)


def pack_state(state: dict[str, Any]) -> bytes:
    """The arrays' bytes follow the rest as they lie in memory, so that none is copied."""
    arrays: list[memoryview] = []

    def set_aside(array: np.ndarray[Any, Any]) -> msgspec.msgpack.Ext:
        arrays.append(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        return msgspec.msgpack.Ext(_ARRAY, msgspec.msgpack.encode((array.dtype.str, array.shape)))

    outline = msgspec.msgpack.encode(state, enc_hook=set_aside)
    pieces: list[bytes | memoryview] = [len(outline).to_bytes(_LENGTH_BYTES), outline, *arrays]
    stream = zstandard.ZstdCompressor(level=1, write_checksum=True).compressobj(sum(map(len, pieces)))
    return b"".join([*map(stream.compress, pieces), stream.flush()])


def unpacked_size(packed: bytes) -> int:
    return zstandard.frame_content_size(packed)


def unpack_state(packed: bytes) -> dict[str, Any] | None:
    """None if it is damaged."""
    stream = io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(packed))

    def read_array(code: int, data: memoryview) -> np.ndarray[Any, Any]:
        dtype, shape = msgspec.msgpack.decode(data, type=tuple[str, list[int]])
        array = np.empty(shape, dtype)
        if stream.readinto(array.reshape(-1).view(np.uint8).data) < array.nbytes:
            raise ValueError
        return array

    try:
        outline = stream.read(int.from_bytes(stream.read(_LENGTH_BYTES)))
        state: dict[str, Any] = msgspec.msgpack.decode(outline, ext_hook=read_array)
        return None if stream.read(1) else state
    except (zstandard.ZstdError, ValueError, TypeError, MemoryError):
        return None
