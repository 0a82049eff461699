"""Good mail that another filter has put in Junk."""

import pytest

from mailfilter.accounts.acting.junk_rescue import Opinion, opinion_of
from mailfilter.judge import Judgement, Policy, Reason, Verdict
from mailfilter.mail.extract import extract
from mailfilter.store.history.review import Review, ReviewList
from mailfilter.store.searching import Search
from tests.mailbag import compose, ham, seminar, spam
from tests.servers.dovecot import DELETED, SEEN
from tests.waiting import wait_for

FRIEND, ALLOWED = "kit@friends.example", "desk@bank.example"


def checked(message, result="pass"):
    domain = message.partition(b"\r\n")[0].rpartition(b"@")[2].decode()
    return f"Authentication-Results: mx.example.org; dmarc={result} header.from={domain}\r\n".encode() + message


def from_friend(number):
    return checked(ham(number, sender=FRIEND))


def start(site, **keys):
    site.seed().user.seed([compose("Hello", "Hello", "me@example.org", to=FRIEND)], "Sent")
    site.configure({"filter": {"allow": [ALLOWED]}}, authserv_ids=["mx.example.org"], settle_days=0, **keys)
    site.run_once()
    return site.user


def junked_upstream(site, message, flags=(), dry_run=False):
    site.user.deliver(message, "Junk", flags)
    site.run_once(dry_run)
    return site.user.folder_of(message)


def listed(site):
    return Review(site.store.database, site.name).entries(ReviewList.POSSIBLY_GOOD, Search(), 100)


@pytest.mark.parametrize(
    ("rescue", "brought_back"),
    [("trusted", {"friend", "allowed"}), ("sure", {"friend", "allowed", "unproven", "stranger"}), ("off", set())],
)
def test_what_is_brought_back_and_what_is_listed(site, rescue, brought_back):
    user = start(site, rescue=rescue)
    good = {
        "friend": from_friend(1000),
        "allowed": checked(ham(1001, sender=ALLOWED)),
        "unproven": ham(1002, sender=FRIEND),
        "stranger": ham(1003),
        "forged": checked(ham(1004), "fail"),
    }
    user.seed([*good.values(), spam(1000)], "Junk", flags=())
    site.run_once()
    site.run_once()
    for name, message in good.items():
        expected = ("INBOX", ["recovered"]) if name in brought_back else ("Junk", ["possibly-good"])
        assert (user.folder_of(message), site.actions(message)) == expected, name
        assert site.lesson(message) is None
    assert len(listed(site)) == len(good) - len(brought_back)
    assert (site.actions(spam(1000)), site.lesson(spam(1000))) == (["in-junk"], ("spam", "kept", None))


def test_good_mail_that_was_in_junk_before_us_is_listed_and_stays(site):
    old = [from_friend(1000), spam(1001, sender=ALLOWED), ham(1002)]
    site.user.seed(old, "Junk", flags=())
    user = start(site)
    for message in old:
        assert (user.folder_of(message), site.actions(message), site.lesson(message)) == (
            "Junk",
            ["possibly-good"],
            None,
        )
    assert len(listed(site)) == len(old)


@pytest.mark.parametrize(("spam_lessons", "opinion"), [(5, Opinion.JUNK), (50, Opinion.POSSIBLY_GOOD)])
def test_a_model_that_has_met_little_spam_still_learns_what_it_barely_calls_ham(spam_lessons, opinion):
    judgement = Judgement(Verdict.HAM, Reason.SCORE, -1.0, extract(seminar(1)))
    assert opinion_of(judgement, "sure", Policy(), spam_lessons) is opinion


def test_a_running_daemon_brings_it_back(site):
    user = start(site)
    site.start()
    user.deliver(from_friend(1000), "Junk")
    wait_for(lambda: site.actions(from_friend(1000)))
    assert user.flags_of(from_friend(1000)) <= {"\\Recent"}


@pytest.mark.parametrize("way", ["seen by us", "while we were down", "by copy", "read"])
def test_what_the_user_put_there_stays(site, way):
    user, message = start(site), from_friend(1000)
    user.deliver(message, "Junk" if way == "read" else "INBOX", [SEEN] * (way == "read"))
    if way == "seen by us":
        site.run_once()
    if way == "by copy":
        user.copy(message, "INBOX", "Junk")
        user.flag(message, "INBOX", DELETED)
    elif way != "read":
        user.move(message, "INBOX", "Junk")
    site.run_once()
    assert user.folder_of(message) == "Junk"
    assert junked_upstream(site, checked(ham(1001, sender=ALLOWED))) == "INBOX"


def test_nor_what_they_junked_from_another_folder_while_we_were_down(site):
    site.user.seed([], "Friends")
    user, message = start(site), from_friend(1000)
    user.deliver(message, "Friends")
    user.move(message, "Friends", "Junk")
    site.run_once()
    assert user.folder_of(message) == "Junk"


def test_missed_spam_that_the_user_junked_while_we_were_down_is_still_learned(site):
    user = start(site)
    user.deliver(ham(1000), flags=[SEEN])
    user.move(ham(1000), "INBOX", "Junk")
    junked_upstream(site, from_friend(1001), [SEEN])
    assert (site.lesson(ham(1000)), site.lesson(from_friend(1001))) == (("spam", "kept", None), None)


@pytest.mark.parametrize(("flags", "lesson"), [((), None), ((SEEN,), ("spam", "reported", None))])
def test_whoever_moves_it_again_has_the_last_word_but_only_a_reader_teaches(site, flags, lesson):
    user, message = start(site), from_friend(1000)
    assert junked_upstream(site, message) == "INBOX"
    if flags:
        user.flag(message, "INBOX", *flags)
    user.move(message, "INBOX", "Junk")
    site.run_once()
    site.run_once()
    assert (user.folder_of(message), site.lesson(message)) == ("Junk", lesson)


def test_undo_sends_it_back_for_good(site, cli):
    user, message = start(site), from_friend(1000)
    junked_upstream(site, message)
    cli("--config", site.config_path, "undo", "--since", "1h")
    site.run_once()
    assert (user.folder_of(message), site.lesson(message)) == ("Junk", None)
    assert site.actions(message) == ["recovered", "restored"]


def test_a_drag_takes_it_off_the_list(site):
    user = start(site)
    junked_upstream(site, ham(1000))
    user.move(ham(1000), "Junk", "INBOX")
    site.run_once()
    assert (site.lesson(ham(1000)), listed(site)) == (("ham", "rescued", None), [])


def test_a_dry_run_only_says_so(site):
    user, message = start(site), from_friend(1000)
    assert junked_upstream(site, message, dry_run=True) == "Junk"
    site.run_once()
    assert (user.folder_of(message), site.actions(message)) == ("INBOX", ["trial", "recovered"])


def test_the_digest_lists_both_kinds(site):
    user = start(site, digest=True)
    user.seed([from_friend(1000), ham(1001, subject="Second draft")], "Junk", flags=())
    site.run_once()
    [digest] = [message.decode() for message in user.messages("INBOX") if b"mailfilter.invalid" in message]
    assert digest.index("looks good") < digest.index("Second draft") < digest.index("brought") < digest.index(FRIEND)
