"""The real `mailfilter run` against real Dovecot and Cyrus, through each row of the feedback table."""

import pytest

from mailfilter.lesson import Label
from tests.mailbag import compose, ham, spam
from tests.servers.cyrus import cyrus
from tests.servers.daemon import daemon, write_config
from tests.servers.dovecot import DELETED, PASSWORD, SEEN
from tests.waiting import wait_for

PITCH = "Dear colleague, our boutique consultancy would love to discuss synergies for your roadmap this quarter, {}."
NEWSLETTER = "Limited offer on seeds and bulbs, order now! Click here NOW to claim your FREE packet!!! Issue {}."
NEVER = 240  # As poll_seconds: longer than any wait, so only IDLE can wake the daemon.


@pytest.fixture(scope="module")
def cyrus_server():
    with cyrus() as running:
        yield running


@pytest.fixture(params=["server", "cyrus_server"], ids=["dovecot", "cyrus"])
def site(request, site_on):
    return site_on(request.getfixturevalue(request.param))


def test_a_day_with_idle_alone(site):
    user = site.seed().user
    old_unread = user.deliver(spam(500))
    user.imap.create_folder("Archive")
    site.configure(poll_seconds=NEVER)
    running = site.start()
    assert site.store.lessons.counts("default") == {Label.HAM: 30, Label.SPAM: 30, Label.SENT: 0}

    assert site.receive(ham(1000)) == "INBOX"
    assert site.receive(spam(1000)) == "Junk"
    assert user.flags_of(spam(1000), "Junk") == user.flags_of(ham(1000)) == set()

    user.move(ham(1000), "INBOX", "Junk")
    assert wait_for(lambda: site.lesson(ham(1000))) == ("spam", "reported", None)
    assert site.lesson(spam(1000)) is None, "its own move teaches nothing"

    user.move(spam(1000), "Junk", "INBOX")
    assert wait_for(lambda: site.lesson(spam(1000))) == ("ham", "rescued", None)

    assert site.receive(spam(1001)) == "Junk"
    user.move(spam(1001), "Junk", "Archive")
    assert wait_for(lambda: site.lesson(spam(1001))) == ("ham", "rescued", None)

    assert site.receive(spam(1002)) == "Junk"
    user.move(spam(1002), "Junk", "Trash")
    user.move(spam(3), "Junk", "Trash")
    user.delete(ham(3), "INBOX")
    assert site.receive(ham(1001)) == "INBOX"
    assert [site.lesson(each) for each in (spam(1002), spam(3), ham(3))] == [
        None,
        ("spam", "found", None),
        ("ham", "found", None),
    ]
    user.move(spam(1002), "Trash", "INBOX")
    assert wait_for(lambda: site.lesson(spam(1002))) == ("ham", "rescued", None)

    user.move(ham(1001), "INBOX", "Archive")
    assert wait_for(lambda: site.lesson(ham(1001))) == ("ham", "filed", None)

    assert running.stop() == 0
    assert [user.folder_of(each) for each in (old_unread, spam(1000), spam(1002))] == ["INBOX"] * 3
    assert running.log().count(": junked ") == 3
    assert PASSWORD not in running.log()


def test_mail_that_stays_teaches_in_time(site):
    user = site.seed().user
    user.imap.create_folder("Lists")
    site.configure(poll_seconds=0.1, settle_days=0)
    site.start()
    assert site.receive(spam(1000)) == "Junk"
    assert site.receive(ham(1000)) == "INBOX"
    by_rule = user.deliver(spam(1001), "Lists")
    by_our_tag = user.deliver(b"X-Spam-Status: Yes, score=0.9999 verdict=spam\r\n" + spam(1002), "Junk")
    by_the_server = user.deliver(spam(1003), "Junk")
    assert wait_for(lambda: site.lesson(by_the_server)) == ("spam", "kept", None)
    wait_for(lambda: site.lesson(spam(1000)) == site.lesson(by_our_tag) == ("spam", "kept", None))
    assert [site.lesson(each) for each in (ham(1000), by_rule)] == [None] * 2
    assert user.folder_of(by_rule) == "Lists"

    user.flag(ham(1000), "INBOX", SEEN)
    user.flag(by_rule, "Lists", "\\Answered")
    assert wait_for(lambda: site.lesson(ham(1000))) == wait_for(lambda: site.lesson(by_rule)) == ("ham", "kept", None)
    user.move(by_rule, "Lists", "Junk")
    wait_for(lambda: site.lesson(by_rule) == ("spam", "reported", None))


def test_moves_by_append_and_while_down(site):
    user = site.seed().user
    site.configure(poll_seconds=NEVER)
    running = site.start()
    assert [site.receive(spam(number)) for number in range(1000, 1003)] == ["Junk"] * 3

    user.deliver(spam(1000))
    assert site.receive(ham(1000)) == "INBOX"
    assert site.lesson(spam(1000)) is None, "so far it may be a second delivery"
    user.flag(spam(1000), "Junk", DELETED)
    assert wait_for(lambda: site.lesson(spam(1000))) == ("ham", "rescued", None)

    user.delete(spam(1001), "Junk")
    user.deliver(spam(1001))
    assert wait_for(lambda: site.lesson(spam(1001))) == ("ham", "rescued", None)

    running.kill()
    user.move(spam(1002), "Junk", "INBOX")
    user.move(ham(5), "INBOX", "Junk")
    handled = [user.deliver(spam(1003), flags=[SEEN]), user.deliver(spam(1004), flags=["$NotJunk"])]
    site.start()
    assert site.lesson(spam(1002)) == ("ham", "rescued", None)
    assert site.lesson(ham(5)) == ("spam", "reported", None)
    assert {user.folder_of(each) for each in (spam(1000), spam(1001), spam(1002), *handled)} == {"INBOX"}


def test_one_correction_is_enough(site):
    user = site.seed().user
    site.start()
    pitches = [compose("Quick question", PITCH.format(n), f"sales{n}@growth.example", number=n) for n in (1, 2)]
    assert site.receive(pitches[0]) == "INBOX"
    user.move(pitches[0], "INBOX", "Junk")
    wait_for(lambda: site.lesson(pitches[0]))
    assert site.receive(pitches[1]) == "Junk"

    letters = [compose("CLAIM your seeds NOW", NEWSLETTER.format(n), "news@garden.example", number=n) for n in (1, 2)]
    assert site.receive(letters[0]) == "Junk"
    user.move(letters[0], "Junk", "INBOX")
    wait_for(lambda: site.lesson(letters[0]))
    assert site.receive(letters[1]) == "INBOX"


def test_a_forgery_is_junked_and_the_real_notice_stays(site):
    def notice(number, is_real):
        results = f"mx.example.org; dmarc={'pass' if is_real else 'fail'} header.from=bank.example"
        link = f"https://{'bank.example' if is_real else 'bank-login.example'}/statements"
        body = f"Your monthly statement number {number} is ready. Sign in to read it, and check your details: {link}"
        return compose("Your statement", body, "alerts@bank.example", number=number, authentication_results=results)

    site.seed().user.seed([notice(number, True) for number in range(3)])
    site.configure(authserv_ids=["mx.example.org"])
    site.start()
    assert site.receive(notice(10, False)) == "Junk"
    assert site.receive(notice(11, True)) == "INBOX"


def test_people_written_to_stay_out_of_junk(site):
    user = site.seed().user
    user.deliver(compose("Order", "One box, please.", user.name, to=f"shop@deals.example, {user.name}"), "Sent")
    site.configure(authserv_ids=["mx.example.org"], poll_seconds=NEVER)
    site.start()
    passed = "mx.example.org; dmarc=pass header.from={}".format
    assert (
        site.receive(spam(1000, sender="shop@deals.example", authentication_results=passed("deals.example"))) == "INBOX"
    )
    assert site.receive(spam(1001, sender=user.name, authentication_results=passed("example.org"))) == "Junk"

    user.deliver(
        compose("Hi", "Any news?", user.name, to="new@prizes.example", message_id="<mine@example.org>"), "Sent"
    )
    reply = {"in_reply_to": "<mine@example.org>", "authentication_results": passed("prizes.example")}
    assert site.receive(spam(1002, sender="new@prizes.example", **reply)) == "INBOX"


def test_one_account_failing_stops_no_other(server, tmp_path, state_dir):
    (tmp_path / "wrong").write_text("not-the-password\n")
    tls = {"ca_file": str(server.ca_file)}
    good, other, locked_out, untrusting = (server.user() for _ in range(4))
    for user in (good, other):
        user.seed(map(ham, range(25)))
        user.seed(map(spam, range(25)), "Junk")
    accounts = [
        good.account(security="tls", port=server.tls_port, **tls),
        other.account(security="starttls", **tls),
        locked_out.account(password_file=str(tmp_path / "wrong")),
        untrusting.account(security="tls", port=server.tls_port),
    ]
    with daemon(write_config(tmp_path / "config.toml", accounts), state_dir) as running:
        running.wait_until_watching(2)
        for user in (good, other):
            user.deliver(spam(1000))
        wait_for(lambda: good.folder_of(spam(1000)) == other.folder_of(spam(1000)) == "Junk")
        running.wait_for_log("is not trusted", times=2)
        running.wait_for_log("refused the login")
        assert running.log().count("refused the login") == 1
        assert "not-the-password" not in running.log()
        assert server.logins(good) == 1 + 2, "the user's connection, and two of ours"

        (tmp_path / "wrong").write_text(PASSWORD)
        running.wait_until_watching(3, seconds=30)
        assert running.stop() == 0
