"""Moves that are asked for outside the mail client: their state, and a history that says only what happened."""

from mailfilter.engine.message_history import histories_of
from mailfilter.lesson import Label
from mailfilter.mail.extract import extract
from mailfilter.teach.presses import correct
from tests.mailbag import spam
from tests.servers.quirks import Quirks, quirk_proxy


def junked(site):
    site.seed().run_once()
    message = site.user.deliver(spam(1000))
    site.run_once()
    return message


def history(site, message):
    return histories_of(site.store, site.name, [extract(message).key])[0]


def press(site, message, label):
    correct(site.context().engine, [history(site, message)], "default", label)


def test_undo_of_mail_in_trash_fails_and_records_nothing(site, command):
    message = junked(site)
    site.user.move(message, "Junk", "Trash")
    assert "no longer in the inbox" in command("undo", extract(message).key, status=1)
    assert (site.actions(message), history(site, message).whereabouts.request.state) == (["junked"], "failed")


def test_history_follows_the_move(site):
    message = junked(site)
    press(site, message, Label.HAM)
    assert (site.actions(message), history(site, message).whereabouts.request.state) == (["junked"], "waiting")
    site.run_once()
    assert (site.actions(message), history(site, message).whereabouts.request.state) == (["junked", "rescued"], "done")
    assert site.store.lessons.latest("default", 1)[0].teacher == site.name


def test_a_later_request_replaces_one_that_the_server_refuses(server, site):
    class Refusing(Quirks):
        def command(self, command):
            return command.replace(b"UID MOVE", b"UID NONSENSE")

    message = junked(site)
    with quirk_proxy(server.port, Refusing) as proxy:
        site.configure(port=proxy.port)
        press(site, message, Label.HAM)
        site.run_once()
        assert history(site, message).whereabouts.is_moving
        assert "refused" in history(site, message).whereabouts.request.cause
        press(site, message, Label.SPAM)
    site.configure()
    site.run_once()
    assert (site.user.folder_of(message), site.actions(message)) == ("Junk", ["junked", "confirmed"])
    assert (site.lesson(message)[0], site.problem()) == ("spam", "")
