"""Servers that withhold single messages, answer in part, or list what is not mail. See tests/servers/quirks.py."""

import re
from contextlib import ExitStack

import pytest

from mailfilter.imap.failures import Throttled
from mailfilter.imap.framing import uids_in
from tests.accounts.sorted_mail import RECEIPTS, arrive, receipt, seed_folders
from tests.mailbag import compose, ham, spam
from tests.servers.dovecot import SEEN
from tests.servers.quirks import Quirks, quirk_proxy

BLOCKING = {"filter": {"block": ["*.example"]}}
UNAVAILABLE = b"NO [UNAVAILABLE] UID FETCH Server error - Please try again later"


def uids_of(command):
    found = re.match(rb"(?:UID )?(?:FETCH|STORE|MOVE|COPY|EXPUNGE) ([\d:,]+)", command)
    return uids_in(found[1].decode()) if found else []


@pytest.fixture
def behind(server, site):
    """Put the site behind these quirks, and make the first start."""
    with ExitStack() as stack:

        def start(quirks, sections=BLOCKING, **keys):
            proxy = stack.enter_context(quirk_proxy(server.port, quirks))
            site.configure(sections, port=proxy.port, **keys)
            site.run_once()
            return proxy

        yield start


@pytest.mark.parametrize(("withheld", "count"), [(b"BODY.PEEK[]", 3), (b"UID FETCH", 3), (b"BODY.PEEK[]", 1)])
def test_a_message_that_is_unavailable_for_ever_is_stepped_over(site, behind, withheld, count):
    class Yahoo(Quirks):
        def refusal(self, command):
            return UNAVAILABLE if withheld in command and 1 in uids_of(command) else None

    behind(Yahoo)
    letters = site.user.seed(map(spam, range(count)), flags=())
    site.run_once()
    assert [site.user.folder_of(each) for each in letters] == ["INBOX", "Junk", "Junk"][:count]


def test_no_message_is_stepped_over_while_all_are_unavailable(site, behind):
    class Outage(Quirks):
        is_on = True

        def refusal(self, command):
            return UNAVAILABLE if self.is_on and b"BODY.PEEK[]" in command else None

    behind(Outage)
    letters = site.user.seed(map(spam, range(2)), flags=())
    with pytest.raises(Throttled):
        site.run_once()
    Outage.is_on = False
    site.run_once()
    assert [site.user.folder_of(each) for each in letters] == ["Junk", "Junk"]


def test_all_of_a_backlog_is_judged_under_a_message_limit(site, behind):
    class Limited(Quirks):
        """RFC 9738."""

        added = ("MESSAGELIMIT=10",)
        lowest = None

        def refusal(self, command):
            return b"NO [MESSAGELIMIT 10] Too many" if len(uids_of(command)) > 10 else None

        def response(self, line):
            if line.startswith(b"* SEARCH") and len(found := line.split()[2:]) > 10:
                self.lowest = found[-10]
                return b" ".join([b"* SEARCH", *found[-10:]])
            if self.lowest and not line.startswith(b"*"):
                line, self.lowest = line.replace(b" OK ", b" OK [MESSAGELIMIT 10 %b] " % self.lowest, 1), None
            return line

    site.user.seed(map(ham, range(25)))
    proxy = behind(Limited)
    assert all(site.lesson(ham(number)) for number in range(25))
    site.user.seed(map(spam, range(35)), flags=())
    site.run_once()
    assert (len(site.user.messages("Junk")), proxy.refused) == (35, [])


def test_exchanges_calendar_and_contacts_teach_nothing_in_any_language(site):
    def placeholder(number):
        subject = f"Retrieval using the IMAP4 protocol failed for the following message: {number}"
        return f"From: Microsoft Exchange Server\r\nSubject: {subject}\r\n\r\nIt could not be retrieved.\r\n".encode()

    [card] = site.user.seed([compose("Ann Example", "Telephone: 555 0100")], "Kontakte")
    [appointment, letter] = site.user.seed([placeholder(1), ham(1)], "Ημερολόγιο")
    [forgery] = site.user.seed([b"Received: from mx.example\r\n" + placeholder(2)], "Junk")
    site.run_once()
    assert [bool(site.lesson(each)) for each in (card, appointment, letter, forgery)] == [False, False, True, True]


def test_gmails_move_to_inbox_corrects_a_filing_although_the_label_stays(site, behind):
    class Gmail(Quirks):
        added = ("X-GM-EXT-1",)

    user = seed_folders(site)
    behind(Gmail, sections={}, sort_into=[RECEIPTS], settle_days=0)
    assert arrive(site, receipt(1000)) == RECEIPTS
    user.flag(receipt(1000), RECEIPTS, SEEN)
    user.copy(receipt(1000), RECEIPTS, "INBOX")
    site.run_once()
    site.run_once()
    assert (site.lesson(receipt(1000)), site.actions(receipt(1000))) == (
        ("ham", "filed", "INBOX"),
        ["filed", "refiled"],
    )
    assert user.folders_of(receipt(1000)) == sorted([RECEIPTS, "INBOX"])
