from mailfilter.lesson import Change, Label, Lesson
from mailfilter.mail.extract import extract
from mailfilter.spam.model import SpamModel
from mailfilter.teach.sharing.agreement import (
    MAX_LONE_CLAIMS,
    WAIT_SECONDS,
    WAITING,
    Runs,
    Voice,
    Vote,
    impressions,
    voices,
)
from tests.mailbag import compose, ham, seminar, spam


def report(number, stance="doubtful", sketch=b""):
    return Vote("layer", str(number), "spam", "reported", 0.0, f"s{number}", stance, run=str(number), sketch=sketch)


def sketch(message, words=None):
    return impressions(words or SpamModel(), [extract(message)], is_trained=False)[0].sketch


def test_a_lone_report_waits_for_a_day_or_for_later_ones():
    reports = list(map(report, range(WAITING + 1)))
    assert voices(reports, now=1) == [Voice.WITH_OTHERS] * WAITING + [Voice.ALONE]
    assert set(voices(reports, now=WAIT_SECONDS + 1)) == {Voice.ALONE}


def test_one_user_gives_a_bounded_number_of_lone_reports():
    assert voices(list(map(report, range(1000))), now=WAIT_SECONDS + 1).count(Voice.ALONE) == MAX_LONE_CLAIMS


def test_a_report_of_plainly_good_mail_never_counts_alone():
    assert voices([report(1, "contrary")], now=100 * WAIT_SECONDS) == [Voice.WITH_OTHERS]


def test_one_users_many_reports_of_one_sender_never_count_alone():
    issues = [report(number)._replace(source="newsletter") for number in range(15)]
    assert set(voices(issues, now=100 * WAIT_SECONDS)) == {Voice.WITH_OTHERS}


def test_a_run_takes_in_near_copies_and_nothing_else():
    runs = Runs([report(1, sketch=sketch(seminar(1))), report(2, sketch=sketch(compose("", "")))])
    assert runs.run_of("new", sketch(seminar(2))) == "1"
    assert {runs.run_of("new", sketch(other)) for other in (ham(1), spam(1), compose("", ""))} == {"new"}


def test_a_footer_that_good_mail_has_makes_no_run():
    footer = " ".join(f"footer{number}" for number in range(100))

    def post(number):
        return compose("Post", " ".join(f"p{number}w{word}" for word in range(20)) + f" {footer}", number=number)

    words = SpamModel()
    words.apply([Change(number, Lesson(extract(post(number)), Label.HAM)) for number in range(20)])
    words.apply([Change(20 + number, Lesson(extract(spam(number)), Label.SPAM)) for number in range(20)])
    runs = Runs([report(1, sketch=sketch(post(50), words))])
    assert [runs.run_of("new", sketch(post(number), words)) for number in (50, 51)] == ["1", "new"]
