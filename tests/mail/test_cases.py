"""Mail as real mailers and spammers write it reads as its clean twin does."""

from pathlib import Path

import pytest

from mailfilter.judge import Verdict
from mailfilter.lesson import Label, Lesson
from mailfilter.mail.extract import extract
from mailfilter.teach.door import record
from tests.mailbag import compose

CASES = Path(__file__).parents[2] / "fixtures" / "text"
CHINESE = "代开正规发票,欢迎来电咨询"
GERMAN = "Grüße aus Köln"
RUSSIAN = "Скидка на доставку мебели до пятницы"

TEXTS = {
    "body-8bit-in-quoted-printable": RUSSIAN,
    "body-charset-only-in-meta": CHINESE,
    "body-cp-850": GERMAN,
    "body-iso2022jp-undeclared": "お支払い方法の確認をお願いします",
    "body-utf8-labelled-unknown-8bit": GERMAN,
    "calendar-text-only-in-invite": (
        "Your antivirus plan renews for 499 USD Call the refund desk or open https://refund.example.net/"
    ),
    "letters-armenian-lookalikes": "Please login to your account",
    "russian-ham-meta-charset-junked": (
        "Привет! Встреча переносится на четверг, захвати пожалуйста документы по проекту и ключи от переговорной. "
        "Буду около десяти."
    ),
}
SUBJECTS = {
    "letters-small-capitals": "Please verify your account",
    "subject-8bit-in-q-word": GERMAN,
    "subject-raw-gbk": CHINESE,
    "subject-unpadded-base64": CHINESE,
    "subject-word-touches-text": f"[EXTERNAL]{RUSSIAN}",
}
KEYS = {
    "subject-8bit-in-q-word": "547ec14ee1efa3fbe0e8a66e2ba9c73b",
    "subject-raw-gbk": "769ae684b2fd511359611cb315801c65",
    "subject-unpadded-base64": "29cb7b043a2bb2fe32b2f8ba7c1b5995",
    "subject-word-touches-text": "4567cd3c980024232058c5bcfa7f6d18",
    "calendar-text-only-in-invite": "79ea61c66690caa04226f2b72e985cf1",
}


def case(name):
    return extract((CASES / f"{name}.eml").read_bytes())


@pytest.mark.parametrize(("name", "text"), TEXTS.items(), ids=TEXTS)
def test_text(name, text):
    assert case(name).text == text


@pytest.mark.parametrize(("name", "subject"), SUBJECTS.items(), ids=SUBJECTS)
def test_subject(name, subject):
    assert case(name).subject == subject


@pytest.mark.parametrize(("name", "key"), KEYS.items())
def test_a_message_keeps_the_key_that_the_first_release_gave_it(name, key):
    assert case(name).key == key


@pytest.mark.parametrize(
    ("charset", "bad", "good"),
    [
        (b"cp936", "免费领取现金红包点击链接立即中奖".encode("gbk"), "明天下午在三楼会议室讨论项目进度".encode("gbk")),
        (b"utf-8", b"\xff\xfd" * 200, b"\xfc\xfa" * 200),
    ],
    ids=["a rare label", "bytes that are no text"],
)
def test_reported_spam_does_not_take_good_mail_in_its_charset_along(trained, charset, bad, good):
    def message(number, sender, body):
        header = compose("", "", sender, number=number).partition(b"\r\n\r\n")[0]
        return header.replace(b'"utf-8"', charset) + b"\r\n\r\n" + body * 5

    record(trained, [Lesson(extract(message(n, f"x{n}@h{n}.example", bad)), Label.SPAM) for n in range(10)])
    trained.refresh()
    assert trained.judge(message(99, "colleague1@example.org", good)).verdict is not Verdict.SPAM
