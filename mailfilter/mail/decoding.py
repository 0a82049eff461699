"""Turns the bytes of a body or a header field into text. Never fails."""

import binascii
import re
import string
from contextlib import suppress

from webencodings import LABELS

MAX_FIELD = 4096
MAX_PADDINGS = 50_000  # Some mailers pad each line of base64.
MAX_SNIFFED = 32 << 10
FEW_BYTES = 6  # Two characters of GBK are valid UTF-8 by chance once in fifty times.

# Mail still uses these charsets, which browsers have dropped. The keys are labels less their hyphens.
_MAIL_ONLY = {
    **{f"{maker}{page}": f"cp{page}" for maker in ("cp", "ibm") for page in (437, 850, 852, 932, 936, 949, 950)},
    **dict.fromkeys(["utf7", "unicode11utf7"], "utf-7"),
    **dict.fromkeys(["iso2022kr", "csiso2022kr"], "iso2022_kr"),
    "hzgb2312": "hz",
}
_NO_LABEL = ("us-ascii", "ascii", "ansi_x3.4-1968")  # Mailers say ASCII by default, whatever they send.
_REFUSED = "replacement"  # For a few labels browsers show nothing, where mail readers show the text.
_UNLIKE_ASCII = ("iso-2022-jp", "utf-16le", "utf-16be")
_DOUBLE_BYTE = ("gbk", "gb18030", "big5", "euc-jp", "euc-kr", "shift_jis", "cp932", "cp936", "cp949", "cp950")
_BYTE_ORDER_MARKS = (b"\xff\xfe", b"\xfe\xff")
_NOT_BASE64 = bytes(range(256)).translate(None, f"{string.ascii_letters}{string.digits}+/=".encode())
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]++(?=\r?\n)")  # RFC 2045, 6.7


def decode_text(content: bytes, charset: str) -> str:
    """As UTF-8 if that is what it is, whatever its label. Else by the label, a <meta> or the bytes themselves."""
    label = charset.strip("' ").lower()
    encoding = _MAIL_ONLY.get(label.replace("-", "")) or LABELS.get(label, "")
    if not content.isascii() and (text := _as_utf8(content, encoding)):
        return text
    if encoding in _MAIL_ONLY.values():
        return content.decode(encoding, "ignore").encode(errors="ignore").decode()  # UTF-7 has surrogates.
    if encoding in ("", _REFUSED) or label in _NO_LABEL or content.startswith(_BYTE_ORDER_MARKS):
        encoding = _detected(content)
    return decode_as(content, encoding)


def decode_as(content: bytes, encoding: str) -> str:
    """By its name in the Encoding Standard, whose decoders know more characters than Python's."""
    if encoding == "utf-8" or (encoding not in _UNLIKE_ASCII and content.isascii()):
        return content.decode(errors="replace")
    import turbohtml.detect  # noqa: F401 (It registers the decoders, and is slow to import.)

    return content.decode(f"whatwg-{encoding}")


def _as_utf8(content: bytes, labelled: str) -> str:
    try:
        text = content.decode().removeprefix("\ufeff")
    except UnicodeDecodeError:
        return ""
    is_chance = labelled in _DOUBLE_BYTE and len(content) - len(text) < FEW_BYTES and max(text, default="") < "\u0800"
    return "" if is_chance else text


def _detected(content: bytes) -> str:
    if content.isascii():
        return "iso-2022-jp" if b"\x1b" in content and b"\x1b$" in content else "utf-8"  # RFC 1468
    from turbohtml.detect import detect

    encoding = (detect(content[:MAX_SNIFFED]).encoding or "").lower()
    return encoding if encoding in LABELS and encoding != _REFUSED else "utf-8"


def decode_transfer(body: bytes, encoding: str) -> bytes:
    """Readers show text despite bad base64, so spam damages it on purpose."""
    if encoding == "quoted-printable":
        return binascii.a2b_qp(_PADDED_SOFT_BREAK.sub(b"=", body))
    if encoding != "base64":
        return body
    runs = body.translate(None, _NOT_BASE64).split(b"=", MAX_PADDINGS)[:MAX_PADDINGS]
    return b"".join([binascii.a2b_base64(run[: len(run) - (len(run) % 4 == 1)] + b"==") for run in runs])


def is_encoded(value: str) -> bool:
    return not value.isascii() or "=?" in value or "\x1b" in value


def decode_field(value: str) -> str:
    """Its encoded words (RFC 2047) and any raw 8-bit text. Each character of `value` stands for a byte."""
    if not is_encoded(value):
        return value
    texts = [decode_text(content, charset) for content, charset in _pieces(value[:MAX_FIELD])]
    return "".join(texts).replace("\ufffd", "")


def _pieces(value: str) -> list[tuple[bytes, str]]:
    """Each with its charset."""
    if "=?" in value:
        from email.errors import HeaderParseError
        from email.header import decode_header

        with suppress(HeaderParseError):
            pieces = decode_header(value.replace("\x85", "=85"))  # It would take that byte for a line end.
            if isinstance(pieces[0][0], bytes):
                return [(content, (charset or "").partition("*")[0]) for content, charset in pieces]  # RFC 2231, 5
    return [(value.encode("latin-1"), "")]
