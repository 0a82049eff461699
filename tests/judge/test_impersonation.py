"""Mail that poses as a sender whose mail the user keeps, and good mail that only seems to."""

import pytest

from mailfilter.config.verdicts import FilterSettings
from mailfilter.judge import Policy, Verdict
from mailfilter.lesson import Label
from mailfilter.status.reasons import reasons
from tests.mail.receivers import checked
from tests.mailbag import compose, ham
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
        ("NORTHWIND Support <a@other.example>", "fail", Verdict.SPAM, "forged-sender"),
        ("Nоrthwind <a@xn--nrthwind-nbh.example>", "pass", Verdict.SPAM, "forged-sender"),
        ("Northwind <a@northwind.example.other.example>", "pass", Verdict.SPAM, "forged-sender"),
        ("Northwind Online <a@throwaway.example>", "pass", Verdict.SPAM, "forged-sender"),
        ("orders@northwind.example", "fail", Verdict.SPAM, "forged-sender"),
        ("Northwind <a@northwind-mail.example>", "pass", Verdict.UNSURE, "borrowed-name"),
        ("Northwind <a@northwind.helpdesk.example>", "pass", Verdict.UNSURE, "borrowed-name"),
        ("Parcels <a@northwimd.example>", "pass", Verdict.UNSURE, "borrowed-name"),
        ("Northwind <a@post.example>", "pass", Verdict.SPAM, "forged-sender"),
        ("Kit Larsen <kit@work.example>", "pass", Verdict.HAM, ""),
        ("Northwind <orders@northwind.co.uk>", "pass", Verdict.HAM, ""),
        ("Northwind <orders@north-wind.example>", "pass", Verdict.HAM, ""),
        ("Northwind <returns@mail.northwind.example>", "pass", Verdict.HAM, ""),
        ("Support <a@other.example>", "pass", Verdict.HAM, ""),
    ],
)
def test_the_shops_wording_with_a_link_to_elsewhere(judge, sender, result, verdict, terms):
    judgement = judge(checked(shipped(10, sender, "parcels.example"), sender.rstrip(">").partition("@")[2], result))
    assert (judgement.verdict, named(judgement)) == (verdict, terms)


def test_a_survey_that_another_sends_in_the_shops_name_is_not_junked(judge):
    survey = ham(1000, sender="Northwind <ask@surveys.example>", body="How did we do? https://surveys.example/1")
    judgement = judge(checked(survey, "surveys.example"))
    assert judgement.verdict is Verdict.UNSURE
    assert "it could be taken for mail of northwind.example, but may come from elsewhere" in reasons(judgement)


def test_someone_whom_the_user_wrote_to_is_not_posing(judge, teach):
    teach(compose(sender="me@example.org", to="help@desk.example"), Label.SENT)
    assert named(judge(shipped(10, "Northwind <help@desk.example>", "desk.example"))) == "correspondent"


def test_posing_counts_for_less_where_the_user_keeps_such_mail(judge, teach):
    def survey(number):
        return ham(number, sender=f"Northwind <ask@surveys{number}.example>", body="See https://surveys.example/")

    assert judge(survey(1000)).verdict is Verdict.UNSURE
    for number in range(600, 610):
        teach(survey(number), Label.HAM)
    assert judge(survey(1000)).verdict is Verdict.HAM


@pytest.mark.parametrize("sign", [{}, {"list_id": "<house.lists.example>"}])
def test_a_forwarder_that_adds_a_link_gets_no_mail_of_the_shop_junked(judge, sign):
    message = shipped(10, more="Forwarded by https://alumni.example/", **sign)
    assert judge(checked(message, "northwind.example", "fail")).verdict is not Verdict.SPAM


@pytest.mark.parametrize(
    "sign", [{"list_id": "<choir.lists.example>"}, {"return_path": "<SRS0=x=post.example=kit@f.example>"}]
)
def test_forwarding_breaks_dmarc_at_no_cost(judge, sign):
    message = checked(ham(1000, sender="Kit Larsen <kit@post.example>", **sign), "post.example", "fail")
    assert judge(message).verdict is Verdict.HAM


def test_it_needs_no_authentication_results(trained, teach):
    for number in range(3):
        teach(shipped(number), Label.HAM)
    assert named(trained.judge(shipped(10, "Northwind <a@n0rthwind.example>", "parcels.example"))) == "forged-sender"
