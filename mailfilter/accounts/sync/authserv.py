"""Finds the names under which the user's own server writes Authentication-Results.

Wherever the server writes none, or writes its own lower down, the topmost header is the sender's. So it is believed
only if the inbox shows that it puts one above the sender's fields, on all mail from outside.
"""

import logging
import re
import time
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from mailfilter.accounts.sync.mailbox import Mailbox
from mailfilter.config.account import Account
from mailfilter.imap.connection import Connection
from mailfilter.imap.failures import Refused
from mailfilter.lesson import INBOX
from mailfilter.login.providers import propose_host, provider_at
from mailfilter.mail.addresses import read_sender
from mailfilter.mail.authentication import DISBELIEVED, NAMELESS, believed_ids, is_ours, leading_results, server_of
from mailfilter.mail.fields import read_fields
from mailfilter.mail.sites import is_within, site_of, site_of_address
from mailfilter.store.clock import DAY

SAMPLE, SMALLEST_SAMPLE = 20, 5
AGREEMENT = 0.9  # Mail between a server's own users may go unchecked.

# These check mail for other domains, under names that neither the address nor the IMAP host gives away.
_HOSTERS = [(NAMELESS, "mx.microsoft.com"), ("yandex.net",), ("protonmail.ch",)]
_RECEIVER = re.compile(r"\bby ([\w-]++\.[\w.-]++)", re.I)
_NEEDS_NO_SIGNATURE = re.compile(r"\b(?:spf|dmarc)=|\bdkim=none|; ?none", re.I)


class Sampled(NamedTuple):
    servers: list[str]  # The ids of its results, from the top.
    is_on_top: bool  # Whether they stand above From.
    needed_no_signature: bool  # Some servers write a header only for signed mail.
    is_from_outside: bool
    receiver: str  # The site of the last server that took it.

    def is_checked_by(self, ids: tuple[str, ...]) -> bool:
        return self.is_on_top and is_ours(self.servers[0], ids)


def recognise_server(box: Mailbox) -> None:
    """A daily chore, so that a server that starts or stops checking is noticed."""
    now = time.time()
    if now - box.records.last_done("recognised_at") < DAY:
        return
    count, earlier = box.look(INBOX).exists, box.records.authserv_ids()
    found = find_authserv_ids(box.open(INBOX), count, box.account, earlier)
    with box.transaction():
        box.records.save_authserv_ids(found)
        box.records.mark_done("recognised_at", now)
    if found != earlier:
        believed = ", ".join(believed_ids((), found))
        box.say(logging.INFO, f"the server's own Authentication-Results are those of {believed or 'nobody'}")


def find_authserv_ids(
    inbox: Connection, count: int, account: Account, earlier: tuple[str, ...] = ()
) -> tuple[str, ...]:
    """Also, marked DISBELIEVED, those of the account's config that are seen to be open to forgery.

    `inbox` has the inbox selected, which holds `count` messages. What was found `earlier` stands until they belie it.
    """
    if known := provider_at(account.host).authserv_ids:
        return known
    sample = _sample(inbox, count, {site_of(account.host), *map(site_of_address, account.mail_addresses)})
    for ids in _candidates(account, sample):
        checked = [each for each in sample if each.is_checked_by(ids)]
        is_usual = len(checked) >= AGREEMENT * len(sample) and not _is_belied(ids, sample)
        if is_usual and sum(each.needed_no_signature for each in checked) >= SMALLEST_SAMPLE:
            return _narrowest(ids, checked)
    is_in_use = sum(is_ours(each.servers[0], account.authserv_ids) for each in sample) >= SMALLEST_SAMPLE
    if is_in_use and _is_belied(account.authserv_ids, sample):
        return tuple(DISBELIEVED + name for name in account.authserv_ids)
    believed = believed_ids((), earlier)
    return () if believed and _is_belied(believed, sample) else earlier


def _is_belied(ids: tuple[str, ...], sample: list[Sampled]) -> bool:
    return any(each.is_from_outside and not each.is_checked_by(ids) for each in sample)


def _candidates(account: Account, sample: list[Sampled]) -> list[tuple[str, ...]]:
    addresses = account.mail_addresses
    sites = [site_of(account.host), *map(site_of_address, addresses), *(each.receiver for each in sample)]
    of_providers = [provider_at(propose_host(address)).authserv_ids for address in addresses]
    return [*of_providers, *((site,) for site in dict.fromkeys(sites) if site), *_HOSTERS]


def _narrowest(ids: tuple[str, ...], checked: list[Sampled]) -> tuple[str, ...]:
    """The very ids that were seen. If some came only once there are surely more, and their common ending serves."""
    topmost = Counter(each.servers[0] for each in checked)
    seen = Counter(server for each in checked for server in set(each.servers) if is_ours(server, ids))
    usual = sorted({*topmost, *(server for server in seen if seen[server] >= AGREEMENT * len(checked))})
    if len(ids) > 1:
        return ids
    if min(topmost.values()) > 1:
        return tuple(usual)
    ending = usual[0]
    while not all(is_within(server, ending) for server in usual):
        ending = ending.partition(".")[2]
    return (f"*.{ending}",)


def _sample(connection: Connection, count: int, own_sites: set[str]) -> list[Sampled]:
    """The newest messages."""
    with suppress(Refused):
        if count:
            uids = connection.uids_at(max(1, count - SAMPLE + 1), count)
            fetched = connection.fetch(uids, "BODY.PEEK[HEADER.FIELDS (AUTHENTICATION-RESULTS FROM RECEIVED)]").values()
            headers = (value for each in fetched for item, value in each.items() if item.startswith(b"BODY["))
            return [_sampled(header or b"", own_sites) for header in headers]
    return []


def _sampled(header: bytes, own_sites: set[str]) -> Sampled:
    results, fields = leading_results(header), read_fields(header)
    # Mail that leaves Microsoft has nameless results too, but those do not start with SPF.
    is_outgoing = server_of(results) == NAMELESS and not results.startswith("spf=")
    receiver = _RECEIVER.search(fields.get("received", [""])[0])
    return Sampled(
        [""] if is_outgoing else list(map(server_of, results.split("\n"))),
        [name for name in fields if name != "received"][:1] == ["authentication-results"],
        _NEEDS_NO_SIGNATURE.search(results) is not None,
        site_of_address(read_sender(fields.get("from", []))) not in own_sites,
        site_of(receiver[1]) if receiver else "",
    )
