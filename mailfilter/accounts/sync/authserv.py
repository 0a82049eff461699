"""Finds the names under which the user's own server writes Authentication-Results."""

import logging
import time
from collections import Counter
from contextlib import suppress

from mailfilter.accounts.mailbox import Mailbox
from mailfilter.config.account import Account
from mailfilter.imap.connection import Connection
from mailfilter.imap.failures import Refused
from mailfilter.lesson import INBOX
from mailfilter.login.providers import propose_host, provider_at
from mailfilter.mail.authentication import NAMELESS, is_ours, leading_results, server_of
from mailfilter.mail.sites import site_of, site_of_address
from mailfilter.store.clock import DAY

SAMPLE, SMALLEST_SAMPLE = 20, 5
AGREEMENT = 0.9  # Mail between a server's own users may go unchecked.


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
        box.adopt(box.layout)
        box.say(logging.INFO, f"the server's own Authentication-Results are those of {', '.join(found) or 'nobody'}")


def find_authserv_ids(
    inbox: Connection, count: int, account: Account, earlier: tuple[str, ...] = ()
) -> tuple[str, ...]:
    """A server that does not check would leave the topmost header to a forger, so it must be seen to check.

    `inbox` has the inbox selected, which holds `count` messages. What was found `earlier` stands until they belie it.
    """
    if known := provider_at(account.host).authserv_ids:
        return known
    sample = _newest_servers(inbox, count)
    for site in _own_sites(account):
        checked = [servers for servers in sample if is_ours(servers[0], [site])]
        if len(checked) >= (enough := max(SMALLEST_SAMPLE, AGREEMENT * len(sample))):
            seen = Counter(server for servers in checked for server in set(servers) if is_ours(server, [site]))
            usual = {servers[0] for servers in checked} | {server for server in seen if seen[server] >= enough}
            return tuple(usual) if len(usual) == 1 else (site,)
    is_belied = len(sample) >= SMALLEST_SAMPLE and not any(is_ours(servers[0], earlier) for servers in sample)
    return () if is_belied else earlier


def _own_sites(account: Account) -> list[str]:
    addresses = account.mail_addresses
    of_providers = [each for address in addresses for each in provider_at(propose_host(address)).authserv_ids]
    return [*of_providers, site_of(account.host), *map(site_of_address, addresses), NAMELESS]


def _newest_servers(connection: Connection, count: int) -> list[list[str]]:
    """For each of the newest messages, the ids of its results from the top."""
    with suppress(Refused):
        if count:
            uids = connection.uids_at(max(1, count - SAMPLE + 1), count)
            fetched = connection.fetch(uids, "BODY.PEEK[HEADER.FIELDS (AUTHENTICATION-RESULTS)]").values()
            headers = (value for each in fetched for item, value in each.items() if item.startswith(b"BODY["))
            return [_servers_in(leading_results(header or b"")) for header in headers]
    return []


def _servers_in(results: str) -> list[str]:
    # Mail that leaves Microsoft has nameless results too, but those do not start with SPF.
    is_outgoing = server_of(results) == NAMELESS and not results.startswith("spf=")
    return [""] if is_outgoing else list(map(server_of, results.split("\n")))
