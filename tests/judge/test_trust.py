"""Corrections, correspondents and forgeries."""

import pytest

from mailfilter.config.verdicts import FilterSettings
from mailfilter.judge import Policy, Reason, Verdict
from mailfilter.judge.terms import BOUNDED
from mailfilter.lesson import Change, Label, Lesson, Origin
from mailfilter.mail.extract import extract
from mailfilter.teach.door import record
from tests.mailbag import HAM_SENTENCES, compose, ham, spam
from tests.scenarios.trust_stories import case

FRIEND = "friend@far.example"
POLICY = Policy(FilterSettings(authserv_ids=("mx.example.org",)), own_addresses={"me@example.org"})
PITCH = (
    "Thanks for sending the figures, they match mine. We should agree on the agenda by Wednesday. "
    "Our studio designs landing pages for {} firms and could triple your enquiries. May I send a portfolio?"
)
NOTICE = (
    "Your monthly statement is ready. Sign in to review recent card payments and standing orders. "
    "We never ask for your passcode by telephone. Visit https://{}/statements to continue."
)


def checked(domain, result="pass", server="mx.example.org"):
    return f"{server}; dmarc={result} header.from={domain}"


def notice(number, host="bank.example", **headers):
    return compose("Your statement", NOTICE.format(host), "notices@bank.example", number=number, **headers)


@pytest.fixture
def judge(trained):
    return lambda message: trained.judge(message, policy=POLICY)


@pytest.fixture
def wrote_to_friend(teach):
    sent = compose(sender="me@example.org", to=f"{FRIEND}, me@example.org", message_id="<mine@example.org>")
    teach(sent, Label.SENT)


def test_a_near_copy_of_reported_mail_is_junked(judge, teach):
    first, second = (compose("A quick question", PITCH.format(n), f"{n}@{n}.example") for n in ("legal", "dental"))
    assert judge(second).verdict is Verdict.HAM
    teach(first, Label.SPAM, Origin.REPORTED)
    assert judge(second).verdict is Verdict.SPAM


def test_a_footer_that_good_mail_has_makes_no_near_copy(trained, judge, teach):
    def from_the_bank(number, sender):
        return ham(number, body=f"{HAM_SENTENCES[number % 5]} {NOTICE.format('bank.example')}", sender=sender)

    record(trained, [Lesson(extract(ham(number)), Label.HAM) for number in range(2000, 4000)])
    teach(from_the_bank(1, "notices@bank.example"), Label.HAM)
    teach(from_the_bank(2, "offers@bank.example"), Label.SPAM, Origin.REPORTED)
    assert judge(from_the_bank(3, "security@bank.example")).reason is Reason.SCORE


@pytest.mark.parametrize("slip", [ham(900), ham(900, subject="", body=""), ham(900, body="Thanks")])
def test_one_wrong_report_does_not_junk_good_mail_wholesale(judge, teach, slip):
    teach(slip, Label.SPAM, Origin.REPORTED)
    assert sum(judge(ham(number)).verdict is Verdict.SPAM for number in range(1000, 1200)) <= 2


def test_after_a_rescue_such_mail_from_that_sender_stays(judge, teach):
    body = "Limited offer expires tonight, order now! Act now, winner, exclusive deal, unsubscribe here. Issue {}."
    first, second = (spam(n, sender="news@shop.example", body=body.format(n)) for n in (1000, 1001))
    assert judge(second).verdict is Verdict.SPAM
    teach(first, Label.HAM, Origin.RESCUED)
    assert judge(second).verdict is not Verdict.SPAM
    assert judge(spam(1002)).verdict is Verdict.SPAM


FAILING, PASSING = ({"authentication_results": checked("bank.example", result)} for result in ("fail", "pass"))


@pytest.mark.parametrize(
    ("earlier_notices", "forged", "real"),
    [(3, {"host": "bank-login.example"}, {}), (3, FAILING, PASSING), (0, FAILING, PASSING)],
)
def test_junking_a_forgery_spares_the_real_notice(judge, teach, earlier_notices, forged, real):
    for number in range(earlier_notices):
        teach(notice(number, **real), Label.HAM, Origin.KEPT)
    teach(notice(10, **forged), Label.SPAM, Origin.REPORTED)
    assert judge(notice(11, **real)).verdict is not Verdict.SPAM
    assert judge(notice(12, **forged)).verdict is Verdict.SPAM


def test_a_kept_hosts_template_makes_no_copy_before_its_words_are_learned(trained, judge, teach):
    kept = [Change(0, Lesson(extract(case(f"pay-0-ham{number}")), Label.HAM, Origin.KEPT)) for number in range(3)]
    trained.load().experience.apply(kept)
    teach(scam := case("pay-direct-1-scam"), Label.SPAM, Origin.REPORTED)
    assert judge(case("pay-direct-3-genuine")).verdict is not Verdict.SPAM
    assert judge(scam.replace(b"699.99", b"549.00").replace(b"1034", b"2210")).reason is Reason.NEAR_COPY


@pytest.mark.usefixtures("wrote_to_friend")
class TestCorrespondents:
    def test_a_confirmed_one_is_never_junked(self, judge):
        judgement = judge(spam(1000, sender=FRIEND, authentication_results=checked("far.example")))
        assert (judgement.verdict, judgement.reason) == (Verdict.HAM, Reason.CORRESPONDENT)

    @pytest.mark.parametrize(
        "results", [None, checked("far.example", server="mx.forger.example"), checked("x.example")]
    )
    def test_an_unconfirmed_one_gets_a_bounded_bonus(self, judge, trained, results):
        message = spam(1000, sender=FRIEND, authentication_results=results)
        [score] = trained.load().spam.scores([extract(message)])
        assert judge(message).log_odds == pytest.approx(score.log_odds - BOUNDED)

    def test_only_the_topmost_result_counts(self, judge):
        message = spam(1000, sender=FRIEND, authentication_results=checked("far.example"))
        assert judge(b"Authentication-Results: mx.example.org; none\r\n" + message).verdict is Verdict.SPAM

    def test_the_users_own_address_earns_nothing(self, judge):
        message = spam(1000, sender="me@example.org", authentication_results=checked("example.org"))
        assert judge(message).reason is Reason.SCORE

    def test_a_reply_is_trusted_only_from_a_proven_recipient(self, judge):
        reply = {"in_reply_to": "<mine@example.org>", "authentication_results": checked("far.example")}
        assert judge(spam(1000, sender=FRIEND, **reply)).reason is Reason.REPLY
        hijack = judge(spam(1000, sender="stranger@far.example", **reply))
        assert (hijack.verdict, [term.weight for term in hijack.terms]) == (Verdict.SPAM, [-BOUNDED])

    def test_a_report_ends_trust_unless_the_mail_was_forged(self, judge, teach):
        confirmed = {"sender": FRIEND, "authentication_results": checked("far.example")}
        teach(spam(900, sender=FRIEND), Label.SPAM, Origin.REPORTED)
        assert judge(spam(1000, **confirmed)).verdict is Verdict.HAM
        teach(spam(901, **confirmed), Label.SPAM, Origin.REPORTED)
        assert judge(spam(901, **confirmed, to="other@example.org")).verdict is Verdict.SPAM


def test_allow_and_block_lists(trained):
    lists = FilterSettings(allow=("Friend@far.example",), block=("far.example", "@*.bad.example"), authserv_ids=("mx",))

    def reason(sender, **headers):
        return trained.judge(ham(1000, sender=sender, **headers), policy=Policy(lists)).reason

    assert reason(FRIEND) is Reason.ALLOWED
    assert reason("other@far.example") is reason("x@mail.bad.example") is Reason.BLOCKED
    assert reason("x@notfar.example") is reason(f'"{FRIEND}" <x@y.example>') is Reason.SCORE
    assert reason(FRIEND, authentication_results=checked("far.example", "fail", "mx")) is not Reason.ALLOWED


def test_it_takes_two_junked_posts_to_junk_what_a_person_writes_to_a_list(judge, teach):
    marks = {"list_id": "<choir.lists.example>", "precedence": "list", "authentication_results": checked("far.example")}
    teach(spam(900, sender=FRIEND, **marks), Label.SPAM, Origin.REPORTED)
    assert judge(ham(1000, sender=FRIEND, **marks)).verdict is Verdict.HAM
    teach(spam(901, sender=FRIEND, **marks), Label.SPAM, Origin.REPORTED)
    assert judge(ham(1000, sender=FRIEND, **marks)).reason is Reason.JUNKED_SENDER


@pytest.mark.parametrize("entry", ["example.org", "me@example.org"])
@pytest.mark.parametrize("own", [{"me@example.org"}, ()], ids=["configured", "only in To"])
def test_an_entry_that_allows_the_user_needs_proof(trained, entry, own):
    policy = Policy(FilterSettings(allow=(entry, FRIEND), authserv_ids=("mx.example.org",)), own_addresses=own)

    def judged(sender, result):
        message = spam(1000, sender=sender, authentication_results=checked(sender.partition("@")[2], result))
        return trained.judge(message, policy=policy)

    assert judged("me@example.org", "none").verdict is Verdict.SPAM
    assert judged("me@example.org", "pass").reason is judged(FRIEND, "none").reason is Reason.ALLOWED


def test_a_device_at_the_users_domain_can_be_allowed_without_proof(trained):
    policy = Policy(FilterSettings(allow=("me@example.org", "printer@example.org")), own_addresses={"me@example.org"})
    assert trained.judge(spam(1000, sender="printer@example.org"), policy=policy).reason is Reason.ALLOWED


def test_an_allowed_sender_may_write_to_themselves_with_the_user_in_bcc(trained):
    policy = Policy(FilterSettings(allow=(FRIEND,)), own_addresses={"me@example.org"})
    assert trained.judge(spam(1000, sender=FRIEND, to=FRIEND), policy=policy).reason is Reason.ALLOWED


def test_a_forwarder_with_one_address_lends_its_trust_to_nobody(judge, teach):
    def forwarded(make, number, name):
        return make(number, sender=f"{name} <all@relay.example>", authentication_results=checked("relay.example"))

    for number in range(500, 505):
        teach(forwarded(ham, number, "Mugshop"), Label.HAM)
    assert judge(forwarded(ham, 1000, "Mugshop")).reason is Reason.REGULAR_SENDER
    assert not judge(forwarded(spam, 1000, "Grant Office")).terms


def test_a_rescued_sender_gets_through_whatever_they_write_unless_they_lose_their_proof(judge, teach):
    proven = {"sender": "Shop <news@shop.example>", "authentication_results": checked("shop.example")}
    teach(spam(900, **proven), Label.HAM, Origin.DOUBTED_RESCUE)
    teach(spam(901, sender="Stall <news@stall.example>"), Label.HAM, Origin.DOUBTED_RESCUE)
    assert judge(spam(1000, **proven)).is_trusted
    assert judge(spam(1000, sender="Stall <news@stall.example>")).verdict is Verdict.HAM
    assert judge(spam(1000, sender=proven["sender"])).verdict is Verdict.SPAM


def test_a_short_post_with_a_long_footer_reaches_no_other_group_of_its_host(judge, teach):
    def post(group, text):
        footer = "You get all that is sent to this group. View or reply online, mute this topic, or change your "
        footer += f"subscription at https://groups.example/{group}. To leave, write to the owners of the group."
        return compose("Post", f"{text}\n{footer}", f"{group}@groups.example", list_id=f"<{group}.groups.example>")

    teach(post("xk22", "Your case was received and closed."), Label.SPAM, Origin.DOUBTED_REPORT)
    assert judge(post("zq71", "Your case was received and closed.")).reason is Reason.NEAR_COPY
    assert not judge(post("allotments", "Who has the long green hose?")).terms


def test_a_report_that_is_only_a_footer_of_good_mail_is_like_nothing(judge, teach):
    footer = "This list is run by the village choir. To leave it, write to its owners, and read the archive online."
    for number in range(500, 505):
        teach(ham(number, body=f"{HAM_SENTENCES[number % 5]} {footer}"), Label.HAM)
    teach(spam(900, body=footer), Label.SPAM, Origin.REPORTED)
    assert not judge(ham(1000, body=f"{HAM_SENTENCES[7]} {footer}", sender=FRIEND)).terms


def test_one_firms_reported_mail_is_not_copied_by_another_firms(judge, teach):
    def sign_up(firm):
        body = "Please confirm your address by pressing the button. If you did not sign up, then ignore this message."
        proof = checked(f"{firm}.example")
        return compose("Confirm", body, f"{firm.title()} <no-reply@{firm}.example>", authentication_results=proof)

    teach(sign_up("quarry"), Label.SPAM, Origin.DOUBTED_REPORT)
    assert not judge(sign_up("fernly")).terms
