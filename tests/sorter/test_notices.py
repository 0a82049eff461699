"""Made-up notices and newsletters in several languages, all with the headers of bulk mail."""

import pytest

from mailfilter.judge.filing import Destinations, choose_folder
from mailfilter.judge.model import Model
from mailfilter.mail.extract import extract
from tests.mailbag import compose

BULK = {"list_unsubscribe": "<https://shop.example/off>", "list_unsubscribe_post": "List-Unsubscribe=One-Click"}
# By language: a sentence of prose, and how notices start.
MAIL = {
    "en": (
        "In 2025 our gardeners tried 12 kinds of bean, and this is what they learned about each of them. ",
        ["Your code is 4821.", "Flight LH903 is cancelled.", "We received your payment of $9.99."],
    ),
    "de": (
        "Im Herbst zeigen wir, wie Sie Ihren Garten mit 5 einfachen Handgriffen winterfest machen können. ",
        ["Ihre Bestellung 302-118 ist unterwegs.", "Wir haben 24,90 € abgebucht.", "Neue Anmeldung bei Me@example.org"],
    ),
    "fr": (
        "Cette semaine, nous revenons sur les livres qui ont marqué la rentrée et sur ceux qui les lisent. ",
        ["Votre train de 18h05 est supprimé.", "Dossier K7XQ2P : votre vol est annulé."],
    ),
    "ru": (
        "На этой неделе мы рассказываем о новых выставках, спектаклях и прогулках по осеннему городу. ",
        ["Ваш код: 739 204.", "Заказ № 58213 оплачен."],
    ),
    "ar": (
        "نستعرض في هذا العدد أجمل الكتب التي صدرت هذا الخريف ونتحدث مع مؤلفيها عن تجاربهم في الكتابة. ",
        ["رمز التحقق الخاص بك هو ٤٨٢٩١٣"],
    ),
    "hi": (
        "इस सप्ताह हम आपको बता रहे हैं कि सर्दियों में अपने बगीचे की देखभाल कैसे करें और कौन से पौधे लगाएँ। ",
        ["आपका कोड ४८२९१३ है।"],
    ),
    "zh": (
        "本周我们为您介绍秋天最值得一读的新书，并且和几位作者聊了聊他们的写作生活与日常习惯。",
        ["您的验证码是482913，请勿泄露。"],
    ),
    "ja": (
        "今週は、秋に読みたい新刊と、その著者たちが語る日々の暮らしについてたっぷりとご紹介します。",
        ["ご注文番号：５８２１３を発送しました。", "予約番号K7XQ2Pの便は欠航となりました。"],
    ),
}


def folder_of(message):
    return choose_folder(Model(), extract(message), [], [], Destinations(newsletters="News"), 0.95).folder


def long_mail(language, start="", **headers):
    prose = MAIL[language][0]
    body = (
        f"{start}\n{prose * 14}\nhttps://shop.example/c/1234567890123\n{prose}\n75015, +33 1 555 0100, me@example.org"
    )
    return compose(prose[:9], body, "post@shop.example", **BULK | headers)


@pytest.mark.parametrize("language", MAIL)
def test_a_newsletter_is_filed_despite_the_numbers_in_its_links_and_footer(language):
    assert folder_of(long_mail(language)) == "News"


@pytest.mark.parametrize(("language", "start"), [(name, start) for name in MAIL for start in MAIL[name][1]])
def test_a_notice_stays_however_long_its_small_print(language, start):
    assert folder_of(long_mail(language, start)) is None


@pytest.mark.parametrize("language", MAIL)
def test_short_mail_stays_however_long_its_links(language):
    body = MAIL[language][0] * 4 + "https://shop.example/sign-in/" + "x" * 1200
    assert folder_of(compose("", body, **BULK)) is None


def test_automatic_mail_and_mail_with_a_document_stay():
    assert folder_of(long_mail("en", auto_submitted="auto-generated")) is None
    assert folder_of(long_mail("en", auto_submitted="No")) == "News"
    header, _, text = long_mail("en", content_type=None).partition(b"Content-Type")
    for kind, folder in (b"application/pdf", None), (b"image/png", "News"):
        parts = [b"Content-Type" + text, b"Content-Type: %b; name=a\r\n\r\nx" % kind]
        body = b"".join(b"--b\r\n%b\r\n" % part for part in parts) + b"--b--\r\n"
        assert folder_of(header + b"Content-Type: multipart/mixed; boundary=b\r\n\r\n" + body) == folder


@pytest.mark.parametrize(("subject", "folder"), [("Re: beans", "News"), ("Re: ticket 58213", None)])
def test_a_reply_on_a_list_is_filed_although_it_is_short(subject, folder):
    assert folder_of(compose(subject, "Agreed.", list_id="<talk.example>", in_reply_to="<a@talk.example>")) == folder
