import pytest

from mailfilter.mail.extract import extract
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
