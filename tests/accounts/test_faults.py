import logging
import resource
import time

import pytest

from mailfilter.accounts.cycle import Cycle
from mailfilter.accounts.learning.first_start import FirstStart
from mailfilter.accounts.sync import fetching
from mailfilter.accounts.sync.mailbox import Mailbox
from mailfilter.errors import StoreError
from mailfilter.imap.failures import ImapError
from mailfilter.lesson import Label
from mailfilter.login.credentials import connect
from mailfilter.mail.body import MAX_TEXT_BYTES
from mailfilter.mail.extract import extract
from mailfilter.status.health import read_status
from mailfilter.store.mailbox.folders import Folders
from mailfilter.store.mailbox.messages import Messages
from mailfilter.store.searching import Search
from mailfilter.teach.audit import FEW
from mailfilter.teach.slips import accept, open_questions
from tests.mailbag import HAM_SENTENCES, compose, ham, spam
from tests.servers.dovecot import SEEN, dovecot
from tests.servers.quirks import Quirks, quirk_proxy
from tests.waiting import wait_for

BLOCKING = {"filter": {"block": ["*.example"]}}


def arrivals(site, messages):
    site.user.seed(messages, flags=())
    site.run_once()
    return [site.actions(each)[-1] for each in messages]


def drag_to_junk(site, count, at_once):
    """The oldest in the inbox."""
    for start in range(0, count, at_once):
        site.user.imap.select_folder("INBOX")
        site.user.imap.move(list(range(start + 1, start + at_once + 1)), "Junk")
        site.run_once()


@pytest.mark.parametrize("at_once", [1, 5, 40])
def test_a_bulk_move_to_junk_does_not_turn_it_against_good_mail(site, at_once):
    site.seed(45).run_once()
    drag_to_junk(site, 1 if at_once == 1 else 40, at_once)
    later = [ham(number, subject="News", body=f"{HAM_SENTENCES[number % 7]} {number}") for number in range(1000, 1030)]
    assert "junked" not in arrivals(site, later)
    assert arrivals(site, [spam(number) for number in range(1000, 1010)]) == ["junked"] * 10
    assert len(open_questions(site.store)) == (at_once > 1)


@pytest.mark.parametrize("flags", [(), (SEEN,)])
@pytest.mark.parametrize("at_once", [10, 40])
def test_nor_does_it_while_the_model_knows_no_spam(site, at_once, flags):
    site.user.seed([ham(number, sender=f"friend{number}@example.org") for number in range(40)], flags=flags)
    site.user.seed(map(ham, range(100, 160)))
    site.run_once()
    drag_to_junk(site, 40, at_once)
    assert site.store.lessons.counts("default")[Label.SPAM] == 0
    assert "junked" not in arrivals(site, [ham(number) for number in range(1000, 1030)])


@pytest.mark.parametrize("at_once", [10, 60])
def test_a_bulk_move_of_opened_spam_is_learned_after_one_answer_at_most(site, at_once):
    site.user.seed(map(spam, range(60)))
    site.user.seed(map(ham, range(100)))
    site.run_once()
    drag_to_junk(site, 60, at_once)
    for question in open_questions(site.store):
        accept(site.context().engine, question)
    assert site.store.lessons.counts("default")[Label.SPAM] >= 60 - FEW
    assert arrivals(site, [spam(1000), ham(1000)]) == ["junked", "kept"]


def test_a_bulk_move_of_spam_that_passed_for_good_mail_is_learned_after_one_answer(site):
    body = "\n".join([*HAM_SENTENCES, "Our boutique consultancy would love to discuss synergies for your roadmap."])
    pitches = [compose("Draft for review", body, f"sales{n}@growth.example", number=n) for n in range(31)]
    site.user.seed(pitches[:30], flags=())
    site.seed(60).run_once()
    drag_to_junk(site, 30, 30)
    accept(site.context().engine, *open_questions(site.store))
    assert arrivals(site, pitches[30:]) == ["junked"]


def test_mail_that_comes_with_a_heap_of_reports_is_judged_by_mixed_lessons(site):
    site.user.seed(map(spam, range(60)), flags=())
    site.user.seed(map(ham, range(100)))
    site.run_once()
    site.user.deliver(ham(1000))
    drag_to_junk(site, 60, 60)
    labels = [lesson.label for lesson in site.store.lessons.latest("default", 10)]
    assert Label.HAM in labels, "a model that has last learned a long run of spam junks good mail"


def test_mail_that_comes_between_two_selects_wakes_the_daemon(server, site):
    class Racing(Quirks):
        selects = 0

        def command(self, command):
            self.selects += command == b'SELECT "INBOX"\r\n'
            if self.selects == 2 and pending:  # The first was the scan's.
                site.user.deliver(pending.pop())
            return command

    pending = [spam(0)]
    site.user.deliver(ham(0))
    site.configure(BLOCKING, settle_days=0, poll_seconds=0.1)
    site.run_once()
    with quirk_proxy(server.port, Racing) as proxy:
        site.configure(BLOCKING, port=proxy.port, poll_seconds=240)
        site.start()
        assert wait_for(lambda: site.actions(spam(0)), 15) == ["junked"]
    assert not pending


def test_a_second_delivery_is_no_rescue(site):
    site.configure(BLOCKING)
    site.run_once()
    first, second = (b"Received: by mx.example.org id %d\r\n%b" % (number, spam(0)) for number in (1, 2))
    for each in (first, second, spam(1), spam(1)):
        site.user.deliver(each)
        site.run_once()
    assert site.user.folders_of(first) == site.user.folders_of(second) == ["Junk"]
    site.user.move(spam(1), "Junk", "Trash")
    site.run_once()
    assert (site.lesson(first), site.lesson(spam(1))) == (None, None)


def test_a_copy_that_the_server_keeps_does_not_shield_new_mail(site):
    site.user.imap.create_folder("Everything")
    site.configure(BLOCKING)
    site.run_once()
    site.user.deliver(spam(0), "Everything")
    assert arrivals(site, [spam(0)]) == ["junked"]
    assert (site.user.folders_of(spam(0)), site.lesson(spam(0))) == (["Everything", "Junk"], None)


def test_an_unreadable_folder_is_not_an_empty_one_and_stops_nothing_else(server, site):
    class Locked(Quirks):
        def refusal(self, command):
            return b"NO [NOPERM] Permission denied" if b'"Archive"' in command else None

    site.user.seed([ham(0)], "Archive")
    site.configure(BLOCKING)
    site.run_once()
    site.user.copy(ham(0), "Archive", "INBOX")
    with quirk_proxy(server.port, Locked) as proxy:
        site.configure(BLOCKING, port=proxy.port)
        assert arrivals(site, [spam(0)]) == ["junked"]
    assert "cannot read the folder 'Archive'" in site.problem()
    assert site.lesson(ham(0)) == ("ham", "found", None)


def test_renumbering_teaches_nothing_and_forgets_nothing(site):
    user = site.seed().user
    old = user.deliver(spam(500))
    site.run_once()
    arrivals(site, [spam(1000), spam(1001)])
    lessons = site.store.lessons.extents()
    user.move(spam(1000), "Junk", "INBOX")
    user.renumber("INBOX")
    user.renumber("Junk")
    assert arrivals(site, [spam(1002)]) == ["junked"]
    assert user.folder_of(old) == user.folder_of(spam(1000)) == "INBOX"
    assert site.store.lessons.extents() == lessons
    user.move(spam(1001), "Junk", "INBOX")
    site.run_once()
    assert site.lesson(spam(1001)) == ("ham", "rescued", None)


@pytest.mark.parametrize("reply", [b"NO [SERVERBUG] Internal error", b"OK\r\n* BYE Internal error", b"\r\ngarbage"])
def test_a_message_that_cannot_be_fetched_is_stepped_over(server, site, caplog, reply):
    class Damaged(Quirks):
        def refusal(self, command):
            is_asked = command.startswith((b"UID FETCH 1:3 ", b"UID FETCH 2 ")) and b"BODY.PEEK[]" in command
            return reply if is_asked else None

    with quirk_proxy(server.port, Damaged) as proxy, caplog.at_level(logging.WARNING):
        site.configure(BLOCKING, port=proxy.port, timeout_seconds=5)
        site.run_once()
        letters = site.user.seed(map(spam, range(3)), flags=())
        site.run_once()
    assert [site.user.folder_of(each) for each in letters] == ["Junk", "INBOX", "Junk"]
    assert "stepping over message 2 in 'INBOX'" in caplog.text
    site.configure(BLOCKING)
    site.run_once()
    context = site.context()
    [notice] = [each for each in read_status(context.store, context.config, "unused").attention if "be read" in each]
    assert f"{site.name}: 1 message could not be read" in notice
    [entry] = context.store.history.search(Search(), actions=["unreadable"])
    assert entry.subject.startswith("message 2 in 'INBOX': ")
    assert "" not in {model for _, model in context.store.history.model_users()}, "`purge` would take it for everyone"


def test_a_message_that_cannot_be_parsed_is_stepped_over(site, caplog, monkeypatch):
    monkeypatch.setattr(fetching, "extract", lambda message: 1 / 0 if message == spam(1) else extract(message))
    site.configure(BLOCKING)
    site.run_once()
    letters = site.user.seed(map(spam, range(3)), flags=())
    site.run_once()
    assert [site.user.folder_of(each) for each in letters] == ["Junk", "INBOX", "Junk"]
    assert "it cannot be parsed" in caplog.text


def test_a_large_message_is_not_downloaded_whole(server, site):
    sent = []

    class Counting(Quirks):
        def response(self, line):
            sent.append(int(line.rpartition(b"{")[2][:-1]) if line.endswith(b"}") else 0)
            return line

    with quirk_proxy(server.port, Counting) as proxy:
        site.configure(BLOCKING, port=proxy.port)
        site.run_once()
        assert arrivals(site, [spam(0) + b"padding padding padding padding\r\n" * 100_000]) == ["junked"]
        assert 0 < sum(sent) < MAX_TEXT_BYTES + 10_000
        site.configure({"filter": {"block": ["*.example"], "scan_limit_mb": 1}})
        assert arrivals(site, [spam(1) + b"padding padding padding padding\r\n" * 40_000]) == ["kept"]


def test_a_refused_move_is_reported_and_tried_again(server, site):
    class OverQuota(Quirks):
        is_full = True

        def refusal(self, command):
            return b"NO [OVERQUOTA] Full" if self.is_full and command.startswith(b"UID MOVE") else None

    with quirk_proxy(server.port, OverQuota) as proxy:
        site.configure(BLOCKING, port=proxy.port)
        site.run_once()
        site.user.deliver(spam(0))
        assert arrivals(site, [ham(0)]) == ["kept"]
        assert "cannot move mail to 'Junk'" in site.problem()
        assert site.actions(spam(0)) == []
        OverQuota.is_full = False
        site.run_once()
    assert (site.user.folders_of(spam(0)), site.actions(spam(0)), site.problem()) == (["Junk"], ["junked"], "")


def test_a_missing_junk_folder_is_named(site):
    site.configure(junk_folder="Rubbish")
    with pytest.raises(ImapError, match="junk_folder is 'Rubbish', and there is no such folder"):
        site.run_once()
    assert "junk_folder" in site.problem()


def test_trash_cannot_stand_for_junk(site):
    site.configure(junk_folder="Trash")
    with pytest.raises(ImapError, match="junk_folder is the trash folder"):
        site.run_once()


def test_dropped_stalled_and_throttled_connections_are_recovered_from(server, site):
    class Moody(Quirks):
        mood = None

        def command(self, command):
            return b"" if self.mood == "deaf" else command

        def refusal(self, command):
            return b"NO [THROTTLED] Slow down" if self.mood == "throttling" else None

    with quirk_proxy(server.port, Moody) as proxy:
        site.configure(BLOCKING, port=proxy.port, poll_seconds=0.2, timeout_seconds=2)
        running = site.start()
        proxy.hang_up(b"* BYE Going down\r\n")
        assert site.receive(spam(0)) == "Junk"
        for number, (mood, complaint) in enumerate([("deaf", "no answer in 2 s"), ("throttling", "Slow down")], 1):
            Moody.mood = mood
            wait_for(lambda complaint=complaint: complaint in site.problem())
            commands, Moody.mood = len(proxy.commands), None
            time.sleep(0.5)
            assert len(proxy.commands) <= commands + 2, "it pauses"
            assert site.receive(spam(number)) == "Junk"
        wait_for(lambda: site.problem() == "")

        Moody.mood = "deaf"
        assert running.stop() == 0


def test_polling_where_there_is_no_idle(site_on):
    with dovecot(capabilities="IMAP4rev1") as server:
        site = site_on(server)
        site.configure(BLOCKING, poll_seconds=0.2)
        site.start()
        assert site.receive(spam(0)) == "Junk"
        assert server.logins(site.user) == 2, "the user's connection, and one of ours"


def test_a_full_disk_moves_no_mail_and_loses_no_lesson(site):
    site.seed().configure(poll_seconds=0.2)
    running = site.start()
    unlimited = resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (16_000, unlimited[1]))  # Room for its log alone.
    site.user.deliver(spam(1000))
    site.user.move(ham(0), "INBOX", "Junk")
    running.wait_for_log("trying again", times=2)
    assert site.user.folder_of(spam(1000)) == "INBOX"
    resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, unlimited)
    wait_for(lambda: site.actions(spam(1000)))
    assert (site.user.folders_of(spam(1000)), site.lesson(ham(0))) == (["Junk"], ("spam", "reported", None))


def test_a_damaged_snapshot_is_rebuilt(site):
    site.seed(60).run_once()
    assert site.store.database.query("UPDATE snapshots SET state = substr(state, 1, 100) RETURNING model")
    assert arrivals(site, [spam(1000), ham(1000)]) == ["junked", "kept"]


def test_a_second_daemon_is_refused(site, cli):
    site.start()
    assert b"already running" in cli("--config", site.config_path, "run", status=StoreError.exit_code).stderr


def commands_of_two_passes(site, proxy):
    context = site.context()
    [account] = context.config.account
    with connect(account, site.state_dir, account.timeout_seconds) as connection:
        fetcher = fetching.Fetcher(site.name, context.store.history)
        cycle = Cycle(Mailbox(context, account, [connection], fetcher, lambda: None), FirstStart())
        for _ in range(2):
            proxy.commands.clear()
            assert not cycle.run(all_folders=True).is_busy
            yield list(proxy.commands)


def test_a_quiet_pass_sends_the_same_commands_however_much_mail_there_is(server, site):
    with quirk_proxy(server.port, Quirks) as proxy:
        site.configure(port=proxy.port)
        polls = []
        for count, total in (1, 1), (60, 61):
            site.user.seed(compose(number=len(polls) * 100 + number) for number in range(count))
            site.run_once()
            assert site.store.claims.acquire(site.name)
            after_login, poll = commands_of_two_passes(site, proxy)
            site.store.claims.release(site.name)
            what_has_left = b"UID SEARCH UID 1:%d\r\n" % total
            assert [command for command in after_login if command.startswith(b"UID")] == [what_has_left]
            polls.append((len(after_login), poll))
    assert polls[0] == polls[1]
    assert not any(command.startswith(b"UID") for command in poll)


def test_deleted_mail_is_forgotten_in_time(site, monkeypatch):
    site.seed(3).run_once()
    site.user.delete(ham(0), "INBOX")
    messages, now = Messages(site.store.database, site.name), time.time()
    for days, remembered in (2, 6), (100, 6), (108, 5):  # A leap of the clock is believed a week later.
        monkeypatch.setattr(time, "time", lambda days=days: now + days * 86400)
        site.store.clock.observe()
        site.run_once()
        assert messages.uids_in("INBOX") == {2, 3}
        assert site.store.database.query("SELECT count(*) FROM imap_messages") == [(remembered,)]
    assert Folders(site.store.database, site.name).all()["INBOX"].last_uid == 3
