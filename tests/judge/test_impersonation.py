"""Mail that poses as a sender whose proven mail the user keeps, and good mail that only seems to."""

import pytest

from mailfilter.config.filter import FilterSettings
from mailfilter.judge import Policy, Verdict
from mailfilter.lesson import Label
from mailfilter.status.reasons import reasons
from tests.mail.receivers import checked, with_results
from tests.mailbag import ham
from tests.scenarios.trust_stories import shipped

POLICY = Policy(FilterSettings(authserv_ids=("mx.example.org",)))


@pytest.fixture
def judge(trained, teach):
    for number in range(4):
        teach(checked(shipped(number), "northwind.example"), Label.HAM)
        teach(checked(ham(500 + number, sender="Kit Larsen <kit@post.example>"), "post.example"), Label.HAM)
    return lambda message: trained.judge(message, policy=POLICY)


def named(judgement):
    return " ".join(term.reason for term in judgement.terms)


@pytest.mark.parametrize(
    ("sender", "result", "verdict", "terms"),
    [
        ("orders@northwind.example", "fail", Verdict.SPAM, "fails-dmarc forged-sender leads-away"),
        ("NORTHWIND Support <a@other.example>", "fail", Verdict.SPAM, "fails-dmarc borrowed-name leads-away"),
        ("Nоrthwind <a@xn--nrthwind-nbh.example>", "pass", Verdict.SPAM, "borrowed-name look-alike leads-away"),
        ("Northwind <a@northwind.example.other.example>", "pass", Verdict.SPAM, "borrowed-name look-alike leads-away"),
        ("Northwind <a@northwind-mail.example>", "pass", Verdict.UNSURE, "borrowed-name look-alike leads-away"),
        ("Northwind <a@post.example>", "pass", Verdict.UNSURE, "borrowed-name leads-away"),
        ("Northwind <a@northwind.helpdesk.example>", "pass", Verdict.UNSURE, "borrowed-name leads-away"),
        ("Parcels <a@northwimd.example>", "pass", Verdict.HAM, "look-alike"),
        ("Kit Larsen <kit@work.example>", "pass", Verdict.HAM, "borrowed-name"),
        ("Northwind <orders@northwind.co.uk>", "pass", Verdict.HAM, ""),
        ("Northwind <returns@mail.northwind.example>", "pass", Verdict.HAM, ""),
        ("Support <a@other.example>", "pass", Verdict.HAM, ""),
    ],
)
def test_the_shops_wording_with_a_link_to_elsewhere(judge, sender, result, verdict, terms):
    judgement = judge(checked(shipped(10, sender, "parcels.example"), sender.rstrip(">").partition("@")[2], result))
    assert (judgement.verdict, named(judgement)) == (verdict, terms)


def test_a_list_header_takes_a_forgery_no_further_than_unsure(judge):
    message = shipped(10, host="parcels.example", list_id="<house.lists.example>")
    assert judge(checked(message, "northwind.example", "fail")).verdict is Verdict.UNSURE


@pytest.mark.parametrize(
    "sign", [{"list_id": "<choir.lists.example>"}, {"return_path": "<SRS0=x=post.example=kit@f.example>"}]
)
def test_forwarding_breaks_dmarc_at_no_cost(judge, sign):
    assert not judge(checked(ham(1000, sender="Kit Larsen <kit@post.example>", **sign), "post.example", "fail")).terms


def test_a_forwarder_that_leaves_no_sign_is_known_by_the_mail_it_brings(judge, teach):
    def forwarded(number):
        results = "mx.example.org; spf=pass smtp.mailfrom=alumni.example; dmarc=fail"
        return with_results(ham(number, sender=f"someone@site{number}.example"), results)

    assert reasons(judge(forwarded(1000)))[1] == "it fails DMARC for site1000.example"
    for number in range(600, 603):
        teach(forwarded(number), Label.HAM)
    assert not judge(forwarded(1000)).terms


def test_mail_that_another_server_vouched_for_makes_no_regular(trained, teach):
    for number in range(4):
        teach(with_results(shipped(number), "anything.invalid; dmarc=pass"), Label.HAM)
    assert not trained.judge(checked(shipped(10, "Northwind <a@other.example>"), "other.example"), policy=POLICY).terms
