import pytest

from mailfilter.mail.extract import POSTER, extract
from mailfilter.mail.sites import sites_linked
from tests.mailbag import compose


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ('Buy pi<span style="color:red;display: none">agenda</span>lls', "Buy pills"),
        ("Buy <i hidden>agenda </i>pills", "Buy pills"),
        ("Buy p&hairsp;i&hairsp;l&hairsp;l&hairsp;s", "Buy pills"),
        ('Buy <bdo dir="RTL">sllip <b>paehc</b></bdo>', "Buy cheap pills"),
        ("5&hairsp;kg", "5 kg"),
    ],
)
def test_words_are_read_as_they_are_shown(page, text):
    assert extract(compose(body=page, subtype="html")).text == text


@pytest.mark.parametrize("style", ["display:none", "font-size:0", "clip-path:inset(100%)"])
def test_all_text_is_kept_however_it_is_hidden(style):
    mail = extract(compose(body=f'Buy pills <p style="{style}">agenda</p>', subtype="html"))
    assert (mail.full_text or mail.text).split() == ["Buy", "pills", "agenda"]


@pytest.mark.parametrize("disguised", ["Yọụr pạsswọrd ẹxpirẹs", "Your ṗassword eẋpires", "Yοur pаsswօrd expіres"])
def test_disguised_letters_are_made_plain(disguised):
    mail = extract(compose(body=disguised))
    assert (mail.text, "lookalike" in mail.traits) == ("Your password expires", True)


@pytest.mark.parametrize(
    "text", ["Bạn học tập ở đâu, chị ạ?", "Ọmọ mi fẹ́ lọ sí ọjà", "Ụmụaka nọ n'ụlọ", "Kṛṣṇa", "GROẞE STRAẞE", "мағынасы"]
)
def test_real_letters_are_no_disguise(text):
    assert extract(compose(body=text)).text.replace("\u0301", "") == text.replace("\u0301", "")


def test_a_letter_that_only_resembles_a_latin_one_keeps_its_word_in_its_alphabet():
    assert extract(compose(body="бағa сағaт")).text == "баға сағат"


@pytest.mark.parametrize(
    "query",
    [
        "to=https%3A%2F%2Flogin.evil.example%2Fx",
        "u=HTTPS%253a%252f%252flogin%2Eevil.example",
        "https://login.evil.example",
    ],
)
def test_a_redirectors_target_is_among_the_links(query):
    mail = extract(compose(body=f'<a href="https://bank.example/{"x" * 90}?{query}">Sign in</a>', subtype="html"))
    assert sites_linked(mail.links) == ["bank.example", "evil.example"]


@pytest.mark.parametrize(
    ("page", "text"),
    [("<a href=x><img src=y></a>", POSTER), ("<img src=y>", ""), ("<a href=x><img src=y></a>Code 1234", "Code 1234")],
)
def test_a_lone_picture_that_is_a_link_has_words_to_be_learned_by(page, text):
    assert extract(compose(body=page, subtype="html")).text == text
