"""Facts about the sender, and the weights that each mailbox gives them."""

import random

import pytest

from mailfilter.lesson import Change, Label, Lesson
from mailfilter.mail.extract import extract
from mailfilter.senders.facts import facts_of
from mailfilter.spam.bar import FACTS_BOUND, FACTS_SHARE
from mailfilter.spam.clues import spam_clues
from mailfilter.spam.scoring import SpamModel
from mailfilter.store.packing import pack_extract, unpack_extract
from tests.mailbag import HAM_SENTENCES, compose

UNRELATED = "its name has nothing to do with its address"


@pytest.mark.parametrize(
    ("fields", "fact"),
    [
        ({"sender": "Fernly Team <hello@fernly.example>"}, "its name matches its domain"),
        ({"sender": "Kit Larsen <kit@post.example>"}, "its name matches its address, but not its domain"),
        ({"sender": "Gutter Guard <zq@ojjs.example>"}, UNRELATED),
        ({"sender": "Sore Knees <sore_knees@ojjs.example>"}, "its address only repeats its name"),
        ({"sender": "𝗛𝗼𝗺𝗲 <a@ojjs.example>"}, "some of its letters are disguised"),
        ({"sender": "a@fern-ly.example", "body": "Yours, Fern Ly"}, "its text names its domain"),
        ({"sender": "a@fernly.example", "body": "https://fernly.example/"}, "its text never names its domain"),
        ({"sender": "a@fernly.example", "body": "https://m.fernly.example/"}, "it links to its own domain only"),
        ({"sender": "a@fernly.example", "reply_to": "b@post.example"}, "its Reply-To names other domains only"),
        ({"sender": "me@example.org"}, "it claims to come from its own recipient"),
        ({"sender": "it@example.org"}, "it claims to come from its recipient's domain"),
        ({"subject": "RE: your invoice"}, "it says Re:, but answers nothing"),
    ],
)
def test_a_fact_is_found_in_a_stored_lesson(fields, fact):
    stored = unpack_extract(pack_extract(extract(compose(**fields))))
    assert fact in facts_of(stored)


def stranger(chance, is_named_after_site):
    name, other = ("".join(chance.choices("bcdfghjklmnpqrstvwxz", k=8)) for _ in range(2))
    sender = f"{name.title()} <info@{name if is_named_after_site else other}.example>"
    return extract(compose("News", " ".join(chance.sample(HAM_SENTENCES, 4)), sender))


@pytest.mark.parametrize("is_named_in_spam", [False, True])
def test_the_mailbox_decides_what_a_fact_says(is_named_in_spam):
    chance, model = random.Random(0), SpamModel()
    labels = [Label.HAM, Label.SPAM] * 40
    lessons = [Lesson(stranger(chance, (label is Label.SPAM) == is_named_in_spam), label) for label in labels]
    model.apply(list(map(Change, range(len(lessons)), lessons)))
    unrelated = stranger(chance, is_named_after_site=False)
    [score] = model.scores([unrelated])
    assert (score.facts > 0) == (dict(spam_clues(model, unrelated))[f"[{UNRELATED}]"] > 0) != is_named_in_spam
    assert abs(score.facts) <= FACTS_SHARE * FACTS_BOUND


def test_a_flood_from_one_site_counts_once():
    model = SpamModel()
    flood = [extract(compose(f"Offer {number}", sender=f"a{number}@flood.example")) for number in range(50)]
    model.apply([Change(number, Lesson(each, Label.SPAM)) for number, each in enumerate(flood)])
    assert model.self_test.spam == 1
