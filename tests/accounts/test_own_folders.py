"""The folders that the filter makes: for unsure mail, and for newsletters."""

import pytest

from tests.mailbag import compose, ham, spam
from tests.servers.dovecot import SEEN

ALL_UNSURE = {"filter": {"ham_threshold": 1e-300, "spam_threshold": 1 - 1e-15}}


def arrive(site, message):
    site.user.deliver(message)
    site.run_once()
    return site.user.folder_of(message)


def drag(site, message, target):
    site.user.move(message, site.user.folder_of(message), target)
    site.run_once()


def issue(number, name="owls"):
    body = f"This week among the {name}: story {number}, and {number * 7} pictures. " * 25
    off = f"<https://{name}.example/off>"
    return compose(f"{name} no. {number}", body, f"news@{name}.example", number=number, list_unsubscribe=off)


@pytest.fixture
def doubting(site):
    site.seed().configure(ALL_UNSURE, unsure_folder="Review/Unsure", sort_into=["*"], settle_days=0)
    site.run_once()
    return site


@pytest.mark.parametrize(
    ("target", "lesson"), [("INBOX", ("ham", "rescued", None)), ("Junk", ("spam", "reported", None)), ("Trash", None)]
)
def test_unsure_mail_is_set_aside_and_only_a_drag_out_teaches(doubting, target, lesson):
    site, message = doubting, ham(1000, sender="new@example.net")
    assert arrive(site, message) == "Review/Unsure"
    site.user.flag(message, "Review/Unsure", SEEN)
    site.run_once()
    assert (site.lesson(message), site.actions(message)) == (None, ["set-aside"])
    drag(site, message, target)
    assert (site.user.folder_of(message), site.lesson(message)) == (target, lesson)


def test_archiving_unsure_mail_is_no_rescue(doubting):
    doubting.user.seed([], "Archive")
    doubting.configure(ALL_UNSURE, unsure_folder="Review/Unsure")
    message = ham(1000, sender="new@example.net")
    assert arrive(doubting, message) == "Review/Unsure"
    drag(doubting, message, "Archive")
    assert doubting.actions(message) == ["set-aside"]


def test_a_drag_into_the_unsure_folder_teaches_nothing(doubting):
    before = doubting.lesson(spam(1))
    drag(doubting, spam(1), "Review/Unsure")
    assert doubting.lesson(spam(1)) == before == ("spam", "found", None)


def test_a_filter_that_cannot_judge_yet_sets_nothing_aside_and_learns_nothing_there(site):
    site.user.seed([spam(1)], "Unsure")
    site.configure(unsure_folder="unsure")
    site.run_once()
    assert (arrive(site, ham(1000)), site.lesson(spam(1))) == ("INBOX", None)


def test_a_dry_run_makes_no_folder(site):
    site.configure(unsure_folder="Unsure")
    site.run_once(dry_run=True)
    assert "Unsure" not in site.user.folders()


def test_a_special_folder_will_not_do(site):
    site.configure(newsletters_folder="Trash")
    site.run_once()
    assert arrive(site, issue(1)) == "INBOX"
    assert "newsletters_folder is 'Trash'" in site.problem()


@pytest.fixture
def reader(site):
    site.user.seed([issue(number) for number in range(10)])
    site.user.seed([issue(number, "bees") for number in range(10)], "Archive")
    site.user.seed([issue(1, "bank")], "Money")
    site.user.seed([compose(sender="me@example.org", to="news@club.example")], "Sent")
    site.configure(newsletters_folder="Newsletters")
    site.run_once()
    return site


def test_newsletters_are_filed_from_the_first_day(reader):
    homes = [arrive(reader, issue(100, name)) for name in ("owls", "bees", "unheard", "bank", "club")]
    assert homes == ["Newsletters", "Newsletters", "Newsletters", "INBOX", "INBOX"]
    assert arrive(reader, ham(1000)) == reader.user.folder_of(issue(1)) == "INBOX"


@pytest.mark.parametrize(("target", "next_one"), [("INBOX", "INBOX"), ("Money", "INBOX"), ("Archive", "Newsletters")])
def test_one_drag_overrules_the_marks_for_that_sender_but_archiving_does_not(reader, target, next_one):
    arrive(reader, issue(100))
    drag(reader, issue(100), target)
    assert [arrive(reader, issue(101, name)) for name in ("owls", "bees")] == [next_one, "Newsletters"]


def test_a_drag_sends_the_next_newsletter_after_it(reader):
    reader.configure(newsletters_folder="Newsletters", sort_into=["Money"])
    arrive(reader, issue(100))
    drag(reader, issue(100), "Money")
    assert arrive(reader, issue(101)) == "Money"


def notice(number, body):
    off = "<https://owls.example/off>"
    return compose("owls", body, "news@owls.example", number=number, list_unsubscribe=off)


def test_a_code_stays_in_sight_whatever_else_of_that_sender_is_dragged_to_newsletters(reader):
    for number in range(3):
        drag(reader, issue(number), "Newsletters")
    brief, another = (notice(number, f"New pictures of owl no. {number} are up.") for number in (20, 21))
    assert arrive(reader, brief) == "INBOX"
    drag(reader, brief, "Newsletters")
    assert arrive(reader, another) == "Newsletters"
    assert arrive(reader, notice(22, "Use 482913 to sign in.")) == "INBOX"


def test_a_renamed_folder_is_not_made_again(reader):
    arrive(reader, issue(100))
    reader.user.imap.rename_folder("Newsletters", "Reading")
    assert arrive(reader, issue(101)) == "Reading"
    assert "Newsletters" not in reader.user.folders()
