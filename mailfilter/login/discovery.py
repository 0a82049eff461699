"""Finds the IMAP server of an address, as mail clients do.

The domain itself is asked first, by autoconfig (draft-ietf-mailmaint-autoconfig) and SRV records (RFC 6186). Only then
is its name sent to Thunderbird's database, and to the firm that its MX record names. A source that fails or is slow is
skipped. Anyone on the path can forge DNS, so what is found here is only a proposal.
"""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from http.client import HTTPException
from multiprocessing import TimeoutError as TooSlow
from multiprocessing.pool import ThreadPool
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit
from urllib.request import build_opener
from xml.etree import ElementTree

import dns.exception
import dns.resolver

from mailfilter.errors import UsageError
from mailfilter.login.providers import provider_of_domain, provider_of_mx
from mailfilter.mail.sites import is_within, site_of

DATABASE = "https://autoconfig.thunderbird.net/v1.1/"
AUTOCONFIG = "mail/config-v1.1.xml"
WAIT_SECONDS = 5  # For each round of lookups.
MAX_REPLY_BYTES = 1 << 18

_HOST = re.compile(r"(?:[a-z0-9_-]{1,63}\.)+[a-z0-9-]{1,63}")
_SECURITY = {"SSL": "tls", "STARTTLS": "starttls"}  # The better first. A server without TLS is never proposed.
_FAILURES = (OSError, HTTPException, ValueError, LookupError, ElementTree.ParseError, TooSlow)


class Server(NamedTuple):
    host: str
    port: int = 993
    security: str = "tls"
    user: str = ""  # The login name, if the source gives one.
    source: str = ""  # Who named it. Empty for the built-in list of providers.

    def is_safe_for(self, address: str) -> bool:
        """Whether the password may go there unasked (RFC 6186, 6)."""
        return not self.source or is_within(self.host, _domain_of(address))


def find_server(address: str) -> Server | None:
    return next(filter(None, _answers(address, _domain_of(address))), None)


def guess_server(address: str) -> Server | None:
    """The first of the usual names that exists."""
    hosts = [f"{name}.{_domain_of(address)}" for name in ("imap", "mail")]
    return _first([partial(_by_name, host, kind) for host in hosts for kind in ("A", "AAAA")])


def _answers(address: str, domain: str) -> Iterator[Server | None]:
    if provider := provider_of_domain(domain):
        yield Server(provider.host)
    at, query = partial(partial, _by_autoconfig, address), urlencode({"emailaddress": address})
    yield _first(
        [
            at(f"https://autoconfig.{domain}/{AUTOCONFIG}?{query}"),
            at(f"https://{domain}/.well-known/autoconfig/{AUTOCONFIG}?{query}"),
            partial(_by_srv, f"_imaps._tcp.{domain}", "tls"),
            partial(_by_srv, f"_imap._tcp.{domain}", "starttls"),
        ]
    )
    best = min(_records(domain, "MX"), key=lambda record: record.preference, default=None)
    mx = best.exchange.to_text(omit_final_dot=True).lower() if best else ""
    if provider := provider_of_mx(mx):
        yield Server(provider.host, source=f"the MX record of {domain}")
    hosters = [mx.partition(".")[2], site_of(mx)] if _HOST.fullmatch(mx) else []
    hosters = [name for name in dict.fromkeys(hosters) if name != domain and is_within(name, site_of(mx))]
    urls = [f"https://autoconfig.{name}/{AUTOCONFIG}" for name in hosters] + [DATABASE + name for name in hosters]
    yield _first([at(url) for url in (DATABASE + domain, *urls)])
    yield guess_server(address)


def _first(lookups: Sequence[Callable[[], Server | None]]) -> Server | None:
    """Runs all at once, and prefers the earlier. This pool's threads do not hold up the exit, however slow a server."""
    until = time.monotonic() + WAIT_SECONDS
    with ThreadPool(len(lookups)) as pool:
        for pending in [pool.apply_async(lookup) for lookup in lookups]:
            with suppress(*_FAILURES):
                server = pending.get(max(0, until - time.monotonic()))
                if server and _HOST.fullmatch(server.host) and 0 < server.port < 65536 and server.user.isprintable():
                    return server
    return None


def _by_autoconfig(address: str, url: str) -> Server | None:
    with build_opener().open(url, timeout=WAIT_SECONDS) as reply:
        config = ElementTree.fromstring(reply.read(MAX_REPLY_BYTES))
    for socket_type, security in _SECURITY.items():
        for server in config.iterfind("emailProvider/incomingServer[@type='imap']"):
            keys = {field.tag: _filled_in(field.text or "", address) for field in server}
            if keys.get("socketType", "").upper() == socket_type:
                source = urlsplit(url).netloc
                return Server(keys["hostname"].lower(), int(keys["port"]), security, keys.get("username", ""), source)
    return None


def _filled_in(text: str, address: str) -> str:
    values = {"ADDRESS": address, "LOCALPART": address.rpartition("@")[0], "DOMAIN": _domain_of(address)}
    return re.sub("%EMAIL(ADDRESS|LOCALPART|DOMAIN)%", lambda found: values[found[1]], text.strip())


def _by_srv(name: str, security: str) -> Server | None:
    best = min(_records(name, "SRV"), key=lambda record: (record.priority, -record.weight), default=None)
    return best and Server(best.target.to_text(omit_final_dot=True).lower(), best.port, security, source=name)


def _by_name(host: str, kind: str) -> Server | None:
    return Server(host, source="a guess") if _records(host, kind) else None


def _records(name: str, kind: str) -> list[Any]:
    try:
        return list(dns.resolver.resolve(f"{name}.", kind, lifetime=WAIT_SECONDS))
    except dns.exception.DNSException:
        return []


def _domain_of(address: str) -> str:
    with suppress(UnicodeError):
        if _HOST.fullmatch(domain := address.rpartition("@")[2].lower().encode("idna").decode()):
            return domain
    raise UsageError(f"{address!r} has no domain to look up: correct it, or name the server with --host")
