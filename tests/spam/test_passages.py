"""Good text around spam does not cancel it, and spam inside good mail does not condemn that."""

import random

import pytest

from mailfilter.judge import Verdict
from mailfilter.lesson import Label, Lesson
from mailfilter.mail.extract import extract
from mailfilter.status.reasons import reasons
from mailfilter.store.packing import pack_extract, unpack_extract
from mailfilter.teach import door
from mailfilter.teach.user_actions import Act, UserAction
from tests.mailbag import HAM_SENTENCES, SPAM_SENTENCES, spam

OFFER = " ".join(SPAM_SENTENCES)


def good(sentences, seed=0):
    return " ".join(random.Random(seed).choices(HAM_SENTENCES, k=sentences))


def padded(wrapper="<p>{}</p>", before=100, after=100):
    return spam(
        1000, body=f"{wrapper.format(good(before))}<p>{OFFER}</p>{wrapper.format(good(after, 1))}", subtype="html"
    )


@pytest.mark.parametrize("seed", range(10))
def test_spam_is_found_wherever_it_lies_in_good_text(trained, seed):
    chance = random.Random(seed)
    message = padded(before=int(10 ** chance.uniform(0, 4)), after=int(10 ** chance.uniform(0, 4)))
    assert trained.judge(message).verdict is Verdict.SPAM


@pytest.mark.parametrize(
    "hiding",
    [
        '<p style="clip-path:inset(100%)">{}</p>',
        '<table bgcolor="#202020"><tr><td><p style="color:#222">{}</p></td></tr></table>',
        '<style>@media screen {{ .a {{ display: none }} }}</style><p class="a">{}</p>',
        '<div style="font-size:0"><p style="font-size:1em">{}</p></div>',
    ],
)
def test_hiding_that_goes_unnoticed_saves_no_spam(trained, hiding):
    assert OFFER not in extract(padded(hiding)).text
    assert trained.judge(padded(hiding)).verdict is Verdict.SPAM


def test_text_that_is_wrongly_taken_for_hidden_is_still_judged(trained):
    page = f'<style>p{{display:block!important}}</style><p style="display:none">{OFFER}</p><div>{good(30)}</div>'
    assert trained.judge(spam(1000, body=page, subtype="html")).verdict is Verdict.SPAM


def test_so_is_a_short_one(trained):
    page = f'<style>p{{display:block!important}}</style><p style="display:none">{SPAM_SENTENCES[0]}</p>'
    assert extract(spam(1000, body=page, subtype="html")).full_text.strip() == SPAM_SENTENCES[0]
    assert trained.judge(spam(1000, body=page, subtype="html")).verdict is Verdict.SPAM


def test_the_passage_explains_the_score_even_from_the_store(trained):
    judgement = trained.judge(padded())
    assert "one passage" in reasons(judgement)[0]
    for mail in extract(padded()), unpack_extract(pack_extract(judgement.extract)):
        clues = dict(trained.clues(mail))
        assert sum(clues.values()) == pytest.approx(judgement.log_odds, abs=0.01)
        assert clues["casino"] > 0


def test_a_lesson_keeps_no_more_text_than_it_teaches():
    assert Lesson(extract(padded()), Label.SPAM).extract.full_text == ""


@pytest.mark.parametrize("marks", [{}, {"list_unsubscribe": "<https://deals.example/leave>"}])
def test_silence_learns_no_newsletter_that_leans_to_spam_by_one_passage(trained, marks):
    mail = extract(spam(1000, body=f"{good(100)} {OFFER} {good(100, 1)}", **marks))
    assert trained.judge(mail).extract.passage
    learned = door.teach(trained, [UserAction(mail, Label.SPAM, Act.JUNKED)], "home", "default")
    assert learned.news == (0 if marks else 1)
