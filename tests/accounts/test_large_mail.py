"""Text is read wherever it lies in a large message, and large attachments are not downloaded."""

import re
from email.message import EmailMessage

import pytest

from mailfilter.accounts.sync.large_mail import ranges_to_fetch
from mailfilter.mail.extract import extract
from mailfilter.store.packing import unpack_extract
from tests.mailbag import SPAM_SENTENCES
from tests.servers.quirks import Quirks, quirk_proxy

OFFER = " ".join(SPAM_SENTENCES[:5])
PHOTO = bytes(1_500_000)


def with_photos(order):
    message = EmailMessage()
    message["From"], message["Subject"] = "promo@deals.example", f"CLAIM your prize NOW {order}"
    for kind in order:
        if kind == "p":
            message.add_attachment(PHOTO, "image", "jpeg", filename="beach.jpg")
        else:
            message.add_attachment(OFFER, disposition="inline")
    return message.as_bytes(policy=message.policy.clone(linesep="\r\n"))


@pytest.mark.parametrize(("order", "refuses_structure"), [("tp", False), ("ptptp", False), ("pt", True)])
def test_text_is_read_as_from_a_file(site, server, order, refuses_structure):
    asked = []

    class Counting(Quirks):
        def refusal(self, command):
            asked.extend(map(int, re.findall(rb"BODY\.PEEK\[\]<\d+\.(\d+)>", command)))
            return b"NO Not today" if refuses_structure and b"BODYSTRUCTURE" in command else None

    site.seed().run_once()
    message = site.user.deliver(with_photos(order))
    with quirk_proxy(server.port, Counting) as proxy:
        site.configure(port=proxy.port)
        site.run_once()
    [entry] = site.store.history.of_message(site.name, extract(message).key)
    assert unpack_extract(entry.extract).text == extract(message).text
    assert site.user.folder_of(message) == "Junk"
    assert refuses_structure or sum(asked) < len(PHOTO)


@pytest.mark.parametrize("nonsense", [None, (), (b"text",), (1, 2, 3, 4, 5, 6, 7)])
def test_without_a_structure_all_is_fetched(nonsense):
    assert ranges_to_fetch(nonsense, 900, 100) == [range(100, 900)]
