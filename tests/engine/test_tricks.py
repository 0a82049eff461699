"""What spam does to get past a learning filter."""

import unicodedata
from email.message import EmailMessage

import pytest

from mailfilter.judge import Verdict
from mailfilter.lesson import Label
from mailfilter.mail.extract import extract
from mailfilter.spam.clues import clue_name
from tests.mailbag import HAM_SENTENCES, SPAM_SENTENCES, compose, ham, spam

GOOD_WORDS = " ".join(HAM_SENTENCES)
OFFER = " ".join(SPAM_SENTENCES[:4])


def html(body, number=1000, **overrides):
    return spam(number, body=body, subtype="html", **overrides)


def with_attachment(number, kind, name):
    message = EmailMessage()
    message["From"], message["Subject"] = f"x{number}@host{number}.example", str(number * 7919)
    message.set_content("")
    message.add_attachment(b"%d" % number, *kind.split("/"), filename=name)
    return message.as_bytes()


@pytest.mark.parametrize(
    "hiding",
    [
        '<div style="display:none">{}</div>',
        '<span style="FONT-SIZE: 0px">{}</span>',
        '<font color="#ffffff">{}</font>',
        '<p style="color:hsl(0, 0%, 100%)">{}</p>',
        '<div style="position:absolute;clip:rect(0 0 0 0)"><p>{}</p></div>',
        '<p style="display : none !important">{}</p>',
        "<dialog>{}</dialog>",
        "<noembed>{}</noembed>",
        "<rp>{}</rp>",
        "<progress>{}</progress>",
        "<svg><desc>{}</desc></svg>",
        '<style>.a {{ visibility: hidden }}</style><p class="a">{}</p>',
        '<div style="position:absolute;left:-9999px">{}</div>',
        '<div style="height:0;overflow:hidden">{}</div>',
        "<div hidden>{}</div>",
        '<p style="color:rgba(0, 0, 0, 0)">{}</p>',
        '<p style="display:/**/none">{}</p>',
    ],
)
def test_good_words_save_no_spam_however_they_are_hidden(trained, hiding):
    assert trained.judge(html(hiding.format(GOOD_WORDS * 5) + f"<p>{OFFER}</p>")).verdict is Verdict.SPAM


def test_plainly_hidden_text_is_no_part_of_a_lesson():
    mail = extract(html(f'<div style="display:none">{GOOD_WORDS * 5}</div><p>{OFFER}</p>'))
    assert mail.text == OFFER


@pytest.mark.parametrize(
    "showing",
    [
        '<td bgcolor="#003366"><font color="white">{}</font></td>',
        '<div style="font-size:0"><span style="font-size:14px">{}</span></div>',
        '<style>@media (max-width: 400px) {{ .a {{ display: none }} }}</style><p class="a">{}</p>',
        '<style media="print">.a {{ display: none }}</style><p class="a">{}</p>',
        '<style>.a {{ font-size: 16px }}</style><td style="font-size:0"><p class="a">{}</p></td>',
        '<style>body {{ color: #fff }} .a {{ color: #333 }}</style><p class="a">{}</p>',
        '<td style="font-size:0"><font size="3">{}</font></td>',
        '<td style="font-size:0"><p style="font:bold 12pt/2px Arial">{}</p></td>',
        '<td style="font-size:0"><p style="font-size:medium">{}</p></td>',
        '<p style="font:normal 14.6667px Arial">{}</p>',
        '<p style="font-size:2.5vw">{}</p>',
        '<p style="left:-999px">{}</p>',
        '<div style="visibility:hidden"><p style="visibility:visible">{}</p></div>',
        '<p style="color:#000;background-color:rgba(0, 0, 0, 0.05)">{}</p>',
        '<p style="color:#fff;background-color:#123;background-image:none">{}</p>',
        '<p style="color:transparent;background:linear-gradient(red, blue);background-clip:text">{}</p>',
    ],
)
def test_ordinary_layout_hides_nothing(showing):
    assert extract(html(f"<table><tr>{showing.format('Harvest supper')}</tr></table>")).text == "Harvest supper"


@pytest.mark.parametrize("opening", ["<!--", "<div hidden>"])
def test_one_html_part_cannot_hide_the_next(opening):
    message = EmailMessage()
    for content in opening, OFFER:
        message.add_attachment(content, subtype="html", disposition="inline")
    assert extract(message.as_bytes()).text == OFFER


@pytest.mark.parametrize("ending", ["end", "ends", "ended"])
def test_both_ends_of_overlong_base64_are_decoded(ending):
    message = EmailMessage()
    message.set_content(f"{OFFER} " * 8000 + ending, cte="base64")
    text = extract(message.as_bytes()).text
    assert (text[: len(OFFER)], text[-len(ending) :]) == (OFFER, ending)


@pytest.mark.parametrize(
    "tag",
    ["[SPAM]", "[Probable Spam]", "***Spam(5.2)***", "SPAM:", "[Bulk]", "[POSSIBLE-SPAM]", "[垃圾邮件]", "{Spam?}"],
)
def test_subject_tags_of_filters_are_no_evidence(tag):
    message = ham(1, subject="Minutes")
    tagged = message.replace(b"Subject: ", f"Subject: {tag} ".encode())
    assert extract(tagged).as_stored() == extract(message).as_stored()
    assert extract(ham(1, subject="[spamassassin-talk] Spam: why?")).subject == "[spamassassin-talk] Spam: why?"


def test_visible_padding_does_not_save_spam(trained):
    assert trained.judge(spam(1000, body=f"{OFFER}\n{GOOD_WORDS * 50}")).verdict is Verdict.SPAM


def test_blank_padding_does_not_push_the_text_out_of_reach():
    assert extract(spam(1000, body=" \n" * 20_000 + OFFER + "\t\n" * 20_000)).text == OFFER


@pytest.mark.parametrize(
    ("disguised", "trait"),
    [
        (OFFER.translate(str.maketrans("aeo", "аео")), "lookalike"),
        (OFFER.translate(str.maketrans("on", "օո")), "lookalike"),
        (OFFER.translate(str.maketrans("aeiou", "ᴀᴇɪᴏᴜ")), "lookalike"),
        ("".join(f"{letter}\u0332" if letter.isalpha() else letter for letter in OFFER), "lookalike"),
        ("\u200b".join(OFFER), "zerowidth"),
        *((OFFER.replace(" ", blank), "") for blank in "\u2800\u3164\uffa0"),
        (OFFER.translate({letter: letter - 97 + 0x1D41A for letter in range(97, 123)}), ""),
    ],
)
def test_disguised_letters_read_as_plain(trained, disguised, trait):
    message = spam(1000, body=disguised)
    assert extract(message).text == OFFER
    assert trait in extract(message).traits
    assert trained.judge(message).verdict is Verdict.SPAM


@pytest.mark.parametrize(
    "text", ["Встреча в среду, office 12", "Grüße aus Köln", "Tiếng Việt", "5 μm, 2 kΩ", "नमस्ते दुनिया"]
)
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_real_languages_are_left_alone(text, form):
    found = extract(compose(body=unicodedata.normalize(form, text)))
    assert (found.text, "lookalike" in found.traits) == (text, False)


def test_russian_that_is_disguised_with_latin_letters_reads_as_russian():
    assert extract(compose(body="Скидкa нa дocтaвку мeбeли")).text.split()[::2] == ["Скидка", "доставку"]


def test_tags_inside_a_word_do_not_split_it():
    assert extract(html("<p>ca<b></b>si<!-- x -->no</p><p>bonus</p>")).text == "casino bonus"


def test_a_harmless_plain_part_counts_for_nothing(trained):
    message = EmailMessage()
    message["From"], message["Subject"] = "x@y.example", "Hello"
    message.set_content(GOOD_WORDS)
    message.add_alternative(f"<p>{OFFER}</p>", subtype="html")
    assert extract(message.as_bytes()).text == OFFER
    assert trained.judge(message.as_bytes()).verdict is Verdict.SPAM


@pytest.mark.parametrize(
    ("make", "clue"),
    [
        (lambda n: with_attachment(n, "image/png", f"{n}.png"), "onlyimage"),
        (lambda n: with_attachment(n, "application/pdf", f"{n}.pdf"), "onlypdf"),
        (lambda n: html(f'<img src="https://cdn{n}.example/{n}">', n, subject=str(n)), "onlyimage"),
        (lambda n: compose(str(n), str(n), f'"Big Bank" <x{n}@host{n}.example>'), "oddname"),
    ],
)
def test_a_trick_is_learned_as_a_clue(trained, teach, make, clue):
    for number in range(100, 130):  # A young model is too strict to junk mail on a trick alone.
        teach(ham(number), Label.HAM)
        teach(spam(number), Label.SPAM)
    for number in range(500, 505):
        teach(make(number), Label.SPAM)
    assert dict(trained.clues(extract(make(1000))))[clue_name("form", clue, extract(make(1000)))] > 0
    assert trained.judge(make(1000)).verdict is Verdict.SPAM


@pytest.mark.parametrize(
    "rewritten",
    [
        "https://eur01.gateway.example/?url=https%3A%2F%2Fwiki.example.org%2Fnotes&data=05",
        "https://gateway.example/v2/url?u=https-3A__wiki.example.org_notes",
        "https://gateway.example/v3/__https://wiki.example.org/notes__;!!",
        "https://gateway.example/s/AbC?domain=wiki.example.org",
    ],
)
def test_a_link_that_a_gateway_rewrote_is_read_with_its_real_target(rewritten):
    assert extract(html(f'<a href="{rewritten}">Notes</a>')).links.split()[1:] == ["https://wiki.example.org/"]


def test_verdicts_of_filters_are_no_evidence():
    verdicts = b"X-Spam-Flag: YES\r\nX-Spam-Status: Yes\r\nX-Bogosity: Spam\r\nX-Rspamd-Score: 15\r\nX-MS-SCL: 9\r\n"
    plain = ham(1, subject="Rota")
    tagged = verdicts + plain.replace(b"Subject: ", b"Subject: ***SPAM*** ")
    assert extract(tagged).as_stored() == extract(plain).as_stored()


@pytest.mark.parametrize(
    ("good", "bad", "unseen"),
    [
        ("明天下午在三楼会议室讨论项目进度", "免费领取现金红包点击链接立即中奖", "点击领取免费红包"),
        ("明日の会議の資料を添付します", "無料で高額当選のチャンス今すぐ登録", "今すぐ無料で登録"),
    ],
)
def test_chinese_and_japanese_need_no_spaces(engine, teach, good, bad, unseen):
    for number in range(25):
        teach(compose("", good[number % 5 :], number=number), Label.HAM)
        teach(compose("", bad[number % 5 :], number=number), Label.SPAM)
    assert engine.judge(compose("", unseen)).verdict is Verdict.SPAM
    assert engine.judge(compose("", good[3:11])).verdict is Verdict.HAM
