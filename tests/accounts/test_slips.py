"""Many messages dragged by mistake, on a real server."""

import pytest

from mailfilter.teach.questions import open_questions
from tests.mailbag import ham, spam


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
    return lambda *words: command("--config", site.config_path, "--state-dir", site.state_dir, *words)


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
