"""The real daemon against each simulated provider. It is told nothing but an address on loopback."""

import time
from contextlib import ExitStack

import pytest

from mailfilter.lesson import Label
from mailfilter.mail.extract import extract
from tests.login.providers import PROVIDERS, QQ, Microsoft, Yahoo
from tests.mailbag import ham, spam
from tests.servers.daemon import daemon, write_config
from tests.servers.dovecot import DELETED, SEEN, dovecot
from tests.servers.quirks import quirk_proxy
from tests.waiting import wait_for


@pytest.fixture(scope="module")
def server():
    with dovecot(special_folders=()) as running:
        yield running


@pytest.fixture
def watch(server, user, trained, tmp_path, state_dir):
    """Give the user that provider's folders, and start the daemon behind its quirks."""
    with ExitStack() as stack:

        def start(provider, **keys):
            for folder in filter(None, (provider.junk, provider.trash, provider.sent, provider.all_mail)):
                user.seed([], folder)
            proxy = stack.enter_context(quirk_proxy(server.port, provider))
            config = write_config(tmp_path / "config.toml", [user.account(port=proxy.port, **keys)])
            running = stack.enter_context(daemon(config, state_dir))
            stack.callback(lambda: print(running.log()))
            return running, proxy

        yield start


@pytest.fixture
def label_of(engine):
    def find(message):
        key = extract(message).key
        return next((lesson.label for lesson in engine.store.lessons.find("default", [key]).values()), None)

    return find


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_day_of_mail(provider, watch, user, label_of):
    def deliver(messages):
        user.imap.multiappend("INBOX", messages)  # At once, so that they are moved together.
        if provider.all_mail:
            user.seed(messages, provider.all_mail, flags=())
        return messages

    def places(message):
        return [folder for folder in user.folders_of(message) if folder != provider.all_mail]

    [old_spam] = user.seed([spam(900)], provider.junk)
    [binned] = user.seed([spam(901)], provider.trash)
    doomed = user.deliver(ham(902), flags=[SEEN, DELETED])
    running, proxy = watch(provider, poll_seconds=0.5)
    running.wait_until_watching()
    assert (label_of(old_spam), label_of(binned)) == (Label.SPAM, None)
    folders = sorted(user.folders())

    good, unwanted, *junk = deliver([ham(1000), ham(1001), spam(1000), spam(1001), spam(1002)])
    wait_for(lambda: all(places(message) == [provider.junk] for message in junk))
    assert not any(SEEN in user.flags_of(message, provider.junk) for message in junk)

    rescued = junk.pop(0)
    user.move(rescued, provider.junk, "INBOX")
    user.move(unwanted, "INBOX", provider.junk)
    wait_for(lambda: (label_of(rescued), label_of(unwanted)) == (Label.HAM, Label.SPAM))

    proxy.hang_up(b"* BYE Session expired\r\n")
    [late] = deliver([spam(1003)])
    wait_for(lambda: places(late) == [provider.junk])

    assert running.stop() == 0
    assert [places(message) for message in (good, rescued, *junk)] == [["INBOX"]] * 2 + [[provider.junk]] * 2
    assert [label_of(message) for message in (good, late, *junk)] == [None] * 4
    assert DELETED in user.flags_of(doomed)
    assert sorted(user.folders()) == folders
    assert proxy.refused == []


def test_a_login_that_succeeds_and_then_does_not_work(watch, user):
    failures = iter([True])

    class NotConnected(Microsoft):
        is_broken = False

        def refusal(self, command):
            if command.startswith(b"LOGIN"):
                self.is_broken = next(failures, False)
            elif self.is_broken and not command.startswith((b"CAPABILITY", b"ID ", b"LOGOUT")):
                return b"BAD User is authenticated but not connected."
            return super().refusal(command)

    running, proxy = watch(NotConnected)
    running.wait_until_watching()
    message = user.deliver(spam(1000))
    wait_for(lambda: user.folder_of(message) == Microsoft.junk)
    assert proxy.refused


def test_tagging_where_keywords_are_refused_is_reported(cli, watch, user, tmp_path):
    running, _ = watch(Microsoft, spam_action="tag")
    running.wait_until_watching()
    message = user.deliver(spam(1000))
    running.wait_for_log("keyword")
    assert b"does not keep the keyword" in cli("--config", tmp_path / "config.toml", "check", status=1).stdout
    assert user.folder_of(message) == "INBOX"


def test_mail_is_noticed_after_the_server_ends_idle(watch, user):
    running, proxy = watch(Yahoo, poll_seconds=240)
    running.wait_until_watching()
    wait_for(lambda: all(connection.is_idling for connection in proxy.connections))
    proxy.end_idle()
    message = user.deliver(spam(1000))
    wait_for(lambda: user.folder_of(message) == Yahoo.junk)


def test_throttled_logins_are_spaced_out(watch):
    attempts = []

    class Throttling(QQ):
        def refusal(self, command):
            if command.startswith(b"LOGIN"):
                attempts.append(time.monotonic())
                return b"NO Login fail. Account is abnormal, password is incorrect, or login frequency limited"
            return None

    running, _ = watch(Throttling)
    running.wait_for_log("frequency limited")
    time.sleep(3)  # What must not happen cannot be waited for.
    assert len(attempts) == 1
