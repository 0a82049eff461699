"""Many messages dragged by mistake, on a real server."""

import re
from functools import partial

import pytest

from mailfilter.engine.message_history import histories_of
from mailfilter.lesson import Label
from mailfilter.mail.extract import extract
from mailfilter.status.results import Record
from mailfilter.store.history.review import Review, ReviewList
from mailfilter.teach.door import maintain
from mailfilter.teach.presses import correct
from mailfilter.teach.slips import open_questions
from tests.mailbag import ham, spam
from tests.records import decision, lesson


def drag_all(site, source, target):
    site.user.imap.select_folder(source)
    site.user.imap.move(site.user.imap.search(), target)
    site.run_once()


def fate_of_new_mail(site, first):
    messages = site.user.seed([spam(first), ham(first, sender="new@far.example")], flags=())
    site.run_once()
    return [site.user.folder_of(each) for each in messages]


@pytest.fixture
def command_of(site, command):
    return partial(command, "--config", site.config_path, "--state-dir", site.state_dir)


@pytest.mark.parametrize(("source", "target"), [("Junk", "Archive"), ("Junk", "INBOX"), ("Choir", "Junk")])
def test_an_emptied_folder_harms_nothing_and_one_answer_moves_it_back(site, command_of, source, target):
    site.user.imap.create_folder("Archive")
    site.user.seed([ham(number, sender=f"singer{number}@choir.example") for number in range(100, 114)], "Choir")
    site.seed().run_once()
    before, counts = site.user.messages(source), site.store.lessons.counts("default")
    drag_all(site, source, target)
    assert f"{len(before)} messages" in command_of("status")
    assert fate_of_new_mail(site, 1000) == ["Junk", "INBOX"]
    assert "The moves are undone" in command_of("questions", "--move-back")
    site.run_once()
    assert set(before) <= set(site.user.messages(source))
    assert (open_questions(site.store), site.store.lessons.counts("default")) == ([], counts)


def test_the_unsure_folder_emptied_into_the_inbox_goes_back_there(site, command_of):
    site.configure({"filter": {"spam_threshold": 1 - 1e-15}}, unsure_folder="Unsure")
    site.user.seed(map(ham, range(30)))
    site.user.seed(map(spam, range(30)), "Junk")
    site.run_once()
    unsure = site.user.seed(
        [spam(n, body="Act now, winner.", subject=f"Note {n}") for n in range(1000, 1012)], flags=()
    )
    site.run_once()
    assert len(site.user.messages("Unsure")) == len(unsure)
    for _ in range(2):
        drag_all(site, "Unsure", "INBOX")
        command_of("questions", "--move-back")
        assert len(site.user.messages("Unsure")) == len(unsure)


def test_nobody_is_asked_about_mail_that_is_in_trash(site):
    site.user.imap.create_folder("Archive")
    if not site.user.imap.folder_exists("Trash"):
        site.user.imap.create_folder("Trash")
    site.seed().run_once()
    drag_all(site, "Junk", "Archive")
    assert open_questions(site.store)
    drag_all(site, "Archive", "Trash")
    assert not open_questions(site.store)
    assert fate_of_new_mail(site, 1000) == ["Junk", "INBOX"]


def test_sixty_five_true_reports_raise_no_question(site):
    site.user.seed(map(ham, range(30)))
    site.run_once()
    site.user.seed(map(spam, range(65)), "Pile", flags=())
    site.run_once()
    drag_all(site, "Pile", "Junk")
    assert not open_questions(site.store)
    assert fate_of_new_mail(site, 1000) == ["Junk", "INBOX"]


@pytest.fixture
def used(site):
    """An account in which the filter has junked ten spam."""
    site.user.imap.create_folder("Archive")
    site.seed().run_once()
    site.user.seed(map(spam, range(1000, 1010)), flags=())
    site.run_once()
    return site


def test_a_doubted_report_within_a_slip_goes_back_with_the_rest_and_stands_again(used, command_of):
    missed = used.user.deliver(ham(1000, sender="new@far.example"))
    used.run_once()
    used.user.move(missed, "INBOX", "Junk")
    used.run_once()
    key = extract(missed).key
    report = used.store.lessons.find("default", [key])[key]
    assert report.origin == "doubted-reported"
    drag_all(used, "Junk", "Archive")
    maintain(used.context().engine)  # The model agrees that this one is good mail.
    assert "41 messages" in command_of("questions", "--move-back")
    assert used.user.messages("Archive") == []
    assert used.store.lessons.find("default", [key])[key] == report


@pytest.mark.parametrize(("target", "seconds_before"), [("Archive", 0), ("INBOX", 60)])
def test_rescues_made_before_a_slip_are_not_moved_back_with_it(used, command_of, target, seconds_before):
    for wanted in (meant := [spam(1000), spam(1001)]):
        used.user.move(wanted, "Junk", "INBOX")
        used.run_once()
    used.store.database.query("UPDATE lessons SET taught_at = taught_at - ?", [seconds_before])
    drag_all(used, "Junk", target)
    assert "38 messages" in command_of("questions", "--move-back")
    assert [(used.user.folder_of(each), used.lesson(each)[1]) for each in meant] == [("INBOX", "rescued")] * 2


def test_two_slips_are_two_questions_and_each_is_answered_by_its_key(used, command_of):
    for number in range(1000, 1010):
        used.user.move(spam(number), "Junk", "INBOX")
    drag_all(used, "Junk", "Archive")
    assert "several questions" in command_of("questions", "--move-back", status=2)
    assert "no question has the key" in command_of("questions", "deadbeef", "--drop", status=2)
    keys = dict(re.findall(r"rescue (\d+) messages.*?questions (\w+) --accept", command_of("questions"), re.S))
    command_of("questions", keys["30"], "--move-back")
    assert (used.user.messages("Archive"), used.user.folder_of(spam(1000))) == ([], "INBOX")
    assert [len(each.lessons) for each in open_questions(used.store)] == [10]


def test_a_slip_that_was_moved_back_leaves_the_results_as_they_were(used, command_of):
    def results():
        lines = Record(used.store, used.context().config, "").results().lines()
        return lines, Review(used.store.database, "").count(ReviewList.JUNKED)

    before = results()
    drag_all(used, "Junk", "Archive")
    command_of("questions", "--move-back")
    assert results() == before
    assert before[1] == 10
    assert "the rescue was a slip" in command_of("history", "--action", "undone")
    assert "with undo" not in command_of("history")


def test_history_says_which_silence_taught_what(site, command_of):
    for number, action in enumerate(["junked", "kept"]):
        site.store.history.record([decision(number, action, account=site.name)])
        site.store.lessons.add("default", [lesson(spam(number), "spam", "kept", teacher=site.name)])
    told = command_of("history", "--action", "learned").splitlines()[1::2]
    assert [each.strip() for each in told] == ["you left it where it was", "you deleted it unread"]


def test_unsure_mail_that_never_left_the_inbox_is_not_moved_back_to_junk(site, command_of):
    site.configure({"filter": {"spam_threshold": 1 - 1e-15}})
    site.seed().run_once()
    unsure = site.user.seed(
        [spam(n, body="Act now, winner.", subject=f"Note {n}") for n in range(1000, 1012)], flags=()
    )
    site.run_once()
    messages = histories_of(site.store, site.name, [extract(each).key for each in unsure])
    correct(site.context().engine, messages, "default", Label.HAM)
    assert "12 messages. The moves are undone" in command_of("questions", "--move-back")
    assert {site.user.folder_of(each) for each in unsure} == {"INBOX"}
