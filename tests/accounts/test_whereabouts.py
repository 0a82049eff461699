"""Random presses, undoings and drags on real Dovecot: mail ends where it was sent, and we know where that is."""

import random

import pytest

from mailfilter.engine.message_history import histories_of
from mailfilter.lesson import Label
from mailfilter.mail.extract import extract
from mailfilter.teach.presses import correct, reverse
from tests.mailbag import ham, spam

FOLDERS = ["INBOX", "Junk", "Receipts", "Old"]


@pytest.mark.parametrize("seed", [0, 5, 9])
def test_the_last_word_decides_and_undo_restores_place_and_lesson(site, seed):
    chance, user = random.Random(seed), site.seed().user
    for folder in FOLDERS[2:]:
        user.seed([], folder)
    site.configure(sort_into=["Receipts"])
    site.run_once()
    message, engine = user.deliver(chance.choice([ham, spam])(1000)), site.context().engine
    site.run_once()

    def history():
        return histories_of(site.store, site.name, [extract(message).key])[0]

    expected = user.folder_of(message)
    home = "INBOX"
    for _ in range(20):
        step = chance.choice(["spam", "not spam", "file", "drag"])
        if step == "drag":
            site.run_once()
            target = chance.choice([folder for folder in FOLDERS if folder != expected])
            user.move(message, expected, target)
            expected, home = target, "INBOX" if target == "Junk" else target
        else:
            lesson, folder = site.lesson(message), "Receipts" if step == "file" else None
            correction = correct(engine, [history()], "default", Label.SPAM if step == "spam" else Label.HAM, folder)
            if chance.random() < 0.3:
                if chance.random() < 0.5:
                    site.run_once()
                reverse(engine, correction)
                assert site.lesson(message) == lesson
            else:
                home = folder or home
                expected = "Junk" if step == "spam" else home
                assert site.lesson(message)[0] == ("spam" if step == "spam" else "ham")
        if step == "drag" or chance.random() < 0.5:
            site.run_once()
            assert (user.folder_of(message), history().whereabouts.folder) == (expected, expected)
            assert history().is_junk == (expected == "Junk")


def test_mail_that_was_there_first_can_be_rescued_and_its_request_keeps_no_text(site):
    message = site.user.deliver(ham(1000), "Junk")
    site.seed().run_once()
    [history] = histories_of(site.store, site.name, [extract(message).key])
    assert (history.entries[-1].action, history.whereabouts.folder) == ("possibly-good", "Junk")
    correct(site.context().engine, [history], "default", Label.HAM)
    site.run_once()
    [history] = histories_of(site.store, site.name, [extract(message).key])
    assert (site.user.folder_of(message), history.whereabouts.request.entry) == ("INBOX", None)


def test_mail_that_is_tagged_loses_its_tag_and_gets_it_back(site):
    site.configure(spam_action="tag")
    site.seed().run_once()
    message, engine = site.user.deliver(spam(1000)), site.context().engine
    site.run_once()
    correction = correct(engine, histories_of(site.store, site.name, [extract(message).key]), "default", Label.HAM)
    site.run_once()
    assert "$Junk" not in site.user.flags_of(message)
    reverse(engine, correction)
    site.run_once()
    assert "$Junk" in site.user.flags_of(message)
