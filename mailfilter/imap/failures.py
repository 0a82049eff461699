"""What can go wrong with a mail server, classed by what to do about it. No message here holds a secret."""

import re
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from imaplib import IMAP4

from mailfilter.errors import MailfilterError, remedy_for
from mailfilter.mail.printable import printable

_LATER = re.compile(r"\[(?:THROTTLED|UNAVAILABLE|LIMIT|INUSE)\]|throttl|too many|rate limit|bandwidth limit", re.I)
_NEVER = re.compile(r"\[(?:AUTHENTICATIONFAILED|AUTHORIZATIONFAILED|EXPIRED)\]", re.I)
_NOT_CONNECTED = "authenticated but not connected"  # Microsoft says this at the login, or at the next command.
_NOT_CONNECTED_REMEDY = "if this lasts, turn on IMAP for the mailbox, and sign in as its owner"
# What imaplib and imapclient's parser raise on a response that makes no sense.
_NONSENSE = (IMAP4.error, ValueError, TypeError, LookupError, AttributeError, RecursionError)


class ImapError(MailfilterError):
    """The connection is of no more use: make another, after a pause."""


class LoginRefused(ImapError):
    """Trying again soon would not help, and could get the account locked."""


class Throttled(ImapError):
    """The server has asked us to come back later."""


class Unavailable(Throttled):
    """In answer to one command. Yahoo also says this for ever of single messages."""


class Refused(ImapError):
    """The server said NO or BAD to one command, which may still have had some effect. The connection is sound."""


def refusal(server: str, command: str, said: Sequence[bytes]) -> ImapError:
    text = text_of(said[-1])
    text += f" ({_NOT_CONNECTED_REMEDY})" if _NOT_CONNECTED in text else ""
    kind = Unavailable if "[UNAVAILABLE]" in text.upper() else Throttled if _LATER.search(text) else Refused
    return kind(f"{server} refused {command}: {text}")


def login_refusal(server: str, user: str, said: str, *, is_token: bool) -> ImapError:
    if _LATER.search(said) and not _NEVER.search(said):
        return Throttled(f"{server} cannot take a login now: {said}")
    remedy = "sign in again" if is_token else "check the user name and password"
    remedy = _NOT_CONNECTED_REMEDY if _NOT_CONNECTED in said else remedy
    return LoginRefused(f"{server} refused the login of {user} ({said}): {remedy}")


@contextmanager
def translating(server: str, timeout: float) -> Iterator[None]:
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        raise ImapError(
            f"the certificate of {server} is not trusted ({error.verify_message}): "
            f"{remedy_for(error.verify_code, 'host', 'ca_file')}"
        ) from None
    except ssl.SSLError as error:
        raise ImapError(f"TLS with {server} failed ({error.reason}): check port and security") from None
    except TimeoutError:
        raise ImapError(f"{server} gave no answer in {timeout:g} s") from None
    except OSError as error:
        raise ImapError(f"cannot reach {server}: {error.strerror or error}") from None
    except IMAP4.abort as error:
        kind = Throttled if _LATER.search(str(error)) else ImapError
        raise kind(f"the connection to {server} ended: {_without_data(error)}") from None
    except _NONSENSE as error:
        raise ImapError(f"{server} gave an answer that we cannot use: {_without_data(error)}") from None


def text_of(said: object) -> str:
    return printable(said.decode(errors="replace") if isinstance(said, bytes) else str(said))


def _without_data(error: Exception) -> str:
    """A complaint about a response goes on to quote it, and it may be mail."""
    return re.split(r"[:(] ?\(?b['\"]", text_of(error))[0][:200]
