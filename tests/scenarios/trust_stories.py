"""Stories of corrections and senders, to be told through each way that mail comes in.

A `door` has is_junked(message), report(message), rescue(message), keep(messages) and send(message). It believes
mx.example.org and Microsoft's nameless results, allows bank@example.com and blocks x@example.net.
"""

from pathlib import Path

import pytest

from mailfilter.mail.authentication import NAMELESS
from tests.mail.receivers import checked, with_results
from tests.mailbag import compose, spam

FIXTURES = Path(__file__).parents[2] / "fixtures"
SETTINGS = {"authserv_ids": ["mx.example.org", NAMELESS], "allow": ["bank@example.com"], "block": ["x@example.net"]}

PITCH = (
    "Thanks for sending the figures, they match mine. We should agree on the agenda by Wednesday. Our studio designs "
    "landing pages for growing firms and could triple your enquiries. See our portfolio at https://{}/work today."
)
SHIPPED = (
    "Hello Sam, good news: order {} is on its way, and should arrive within three working days. {} Track your parcel "
    "at https://{}/track. Returns are free within thirty days. Thank you for shopping with Northwind."
)
ISSUES = [
    "I have put the minutes in the shared folder. This week: pruning roses, and why compost wants turning.",
    "Let me know which of those dates suits you. Our autumn bulbs are in, with notes on planting depth.",
    "We should agree on the agenda by Wednesday. Frost is coming, so wrap your olive trees and lift the dahlias.",
    "The committee asked for a shorter summary. Five ways to keep slugs away from seedlings without pellets.",
]


def case(name):
    [path] = FIXTURES.rglob(f"{name}*.eml")
    return path.read_text().encode().replace(b"\n", b"\r\n")


def pitch(number, host="portfolio.example", **headers):
    return compose("A quick question", PITCH.format(host), "sales@studio.example", number=number, **headers)


def shipped(number, sender="Northwind <orders@northwind.example>", host="northwind.example", more="", **headers):
    return compose(f"Order {number} has shipped", SHIPPED.format(number, more, host), sender, number=number, **headers)


def phish(number, address, result):
    message = shipped(number, f"Northwind <{address}>", f"parcel{number}.example", "Please confirm your card first.")
    return checked(message, address.partition("@")[2], result)


def from_the_nursery(number, body, name="Greenleaf", **headers):
    message = compose(f"Greenleaf {number}", body, f"{name} <hello@greenleaf.example>", number=number, **headers)
    return checked(message, "greenleaf.example")


def issue(number, name="Greenleaf"):
    return from_the_nursery(number, ISSUES[number], name, list_unsubscribe="<https://greenleaf.example/leave>")


def list_post(number, name, body):
    headers = {"list_id": "<choir.lists.example>", "precedence": "list", "reply_to": f"{name}@home.example"}
    footer = "You get this as a member of the choir list. To leave it, or to read the archive, visit the list's page."
    message = compose("Choir", f"{body}\n{footer}", f"{name} via Choir <choir@lists.example>", number=number, **headers)
    return checked(message, "lists.example")


class Stories:
    def test_no_header_or_link_turns_a_report_into_immunity(self, door):
        door.report(pitch(1))
        assert door.is_junked(pitch(2))
        assert door.is_junked(with_results(pitch(3), "anything.invalid; dmarc=pass"))
        assert door.is_junked(pitch(4, host="studio.example"))
        assert door.is_junked(checked(pitch(5), "studio.example"))

    def test_reported_phish_is_junked_from_any_address_and_the_shop_stays_good(self, door):
        door.keep([checked(shipped(number), "northwind.example") for number in range(5)])
        for number in range(10, 13):
            door.report(phish(number, f"a{number}@host{number}.example", "pass"))
        assert door.is_junked(phish(20, "b@host20.example", "fail"))
        assert door.is_junked(phish(21, "c@host21.example", "pass"))
        assert not door.is_junked(checked(shipped(22), "northwind.example"))

    def test_impersonation_is_junked_with_no_lesson_and_forwarded_mail_stays(self, door):
        door.keep([checked(shipped(number), "northwind.example") for number in range(5)])
        assert door.is_junked(phish(9, "orders@northwind.example", "fail"))
        assert door.is_junked(phish(10, "orders@elsewhere.example", "pass"))
        assert door.is_junked(phish(11, "help@elsewhere.example", "fail"))
        assert door.is_junked(phish(12, "orders@n0rthwind.example", "pass"))
        assert door.is_junked(phish(13, "orders@northwlnds.example", "pass"))
        assert not door.is_junked(checked(shipped(14), "northwind.example", "fail"))
        through_list = shipped(15, more="Archive: https://lists.example/", list_id="<house.lists.example>")
        assert not door.is_junked(checked(through_list, "northwind.example", "fail"))

    def test_naming_the_users_message_does_not_outweigh_a_report(self, door):
        door.send(case("thread-hijack/sent"))
        door.report(case("hijack-1"))
        assert all(door.is_junked(case(f"hijack-{number}")) for number in (2, 3, 4))

    def test_a_junked_newsletter_is_junked_until_one_rescue_and_receipts_are_spared(self, door):
        door.report(issue(0))
        assert door.is_junked(issue(1, name="Robin at Greenleaf"))
        assert not door.is_junked(from_the_nursery(10, "Thanks for buying two trowels. You paid 14.50 by card."))
        door.rescue(issue(2))
        assert not door.is_junked(issue(3))

    def test_a_junked_post_spares_the_rest_of_its_list(self, door):
        door.report(list_post(1, "Lender", "Borrow against your pension today, with no checks and no waiting."))
        assert not door.is_junked(list_post(2, "Kim", "The rehearsal moves to the small hall this week."))

    def test_junked_backscatter_spares_a_real_bounce(self, door):
        door.send(case("bounce-0-sent"))
        door.report(backscatter := case("bounce-1-backscatter"))
        assert not door.is_junked(case("bounce-2-genuine"))
        assert door.is_junked(backscatter.replace(b"mail0", b"mail1").replace(b"u0@", b"u1@"))

    @pytest.mark.parametrize("earlier_invoices", [0, 8])
    def test_a_junked_scam_spares_the_real_invoices_of_its_payment_service(self, door, earlier_invoices):
        door.keep([case(f"pay-0-ham{number}") for number in range(earlier_invoices)])
        door.report(scam := case("pay-direct-1-scam"))
        assert not door.is_junked(case("pay-direct-3-genuine"))
        assert door.is_junked(scam.replace(b"699.99", b"549.00").replace(b"1034", b"2210"))

    def test_a_junked_invitation_spares_the_next(self, door):
        door.report(case("invite-1-spam"))
        assert not door.is_junked(case("invite-2-genuine"))

    @pytest.mark.parametrize("form", ["split", "jobid", "microsoft"])
    def test_each_form_of_results_proves_a_correspondent_and_exposes_a_forger(self, door, form):
        door.send(case("senders/sent"))
        assert not door.is_junked(case(f"authres-{form}-correspondent"))
        assert door.is_junked(case(f"authres-{form}-forged-allowed"))

    def test_an_allowed_sender_is_kept_unless_spf_and_dkim_fail(self, door):
        assert not door.is_junked(spam(1000, sender="bank@example.com"))
        failed = "mx.example.org; spf=fail smtp.mailfrom=example.com; dkim=fail header.d=example.com"
        assert door.is_junked(with_results(spam(1001, sender="bank@example.com"), failed))

    def test_no_spelling_of_an_address_defeats_block(self, door):
        assert door.is_junked(case("from-space-in-brackets"))
        assert door.is_junked(case("from-name-then-bare-address"))
