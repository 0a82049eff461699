"""Asking about a spam is no spam."""

import pytest

from mailfilter.judge import Verdict
from tests.mailbag import HAM_SENTENCES, SPAM_SENTENCES, ham, spam

OFFER = " ".join(SPAM_SENTENCES)


@pytest.mark.parametrize(
    "quoting",
    [
        {"body": f"Is this for real?\n> {OFFER}"},
        {"body": f"{' '.join(HAM_SENTENCES)} Is this for real?\n> {OFFER}"},
        {"body": f"Is this for real?<blockquote>{OFFER}</blockquote>", "subtype": "html"},
        {"body": f"Is this for real?\n---------- Forwarded message ---------\n{OFFER}"},
        {"body": f"Ist das echt?\nVon: Promo <promo@deals.example>\n{OFFER}"},
        {"body": OFFER, "subject": "Fwd: CLAIM your prize NOW"},
    ],
)
def test_a_friend_may_quote_a_spam_and_a_spammer_gains_nothing_by_it(trained, quoting):
    assert trained.judge(ham(1000, **quoting)).verdict is not Verdict.SPAM
    assert trained.judge(spam(1000, **quoting)).verdict is Verdict.SPAM


def test_the_same_words_unquoted_are_junked_whoever_sends_them(trained):
    assert trained.judge(ham(1000, body=OFFER)).verdict is Verdict.SPAM
