"""Asking about a spam is no spam."""

import pytest

from mailfilter.config.verdicts import FilterSettings
from mailfilter.judge import Policy, Verdict
from mailfilter.lesson import Label
from tests.mail.receivers import checked
from tests.mailbag import HAM_SENTENCES, SPAM_SENTENCES, ham, spam

FRIEND = "friend@far.example"
POLICY = Policy(FilterSettings(authserv_ids=("mx.example.org",)))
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
def test_a_proven_friend_may_quote_a_spam_and_a_forger_gains_nothing_by_it(trained, teach, quoting):
    for number in range(500, 503):
        teach(checked(ham(number, sender=FRIEND), "far.example"), Label.HAM)
    asking = ham(1000, sender=FRIEND, **quoting)
    assert trained.judge(checked(asking, "far.example"), policy=POLICY).verdict is not Verdict.SPAM
    quoted, plain = (trained.judge(spam(1000, sender=FRIEND, **each), policy=POLICY) for each in (quoting, {}))
    assert quoted.terms == plain.terms
    assert (plain.verdict, quoted.log_odds > 0) == (Verdict.SPAM, True)
