import time
from urllib.request import urlopen

from mailfilter.lesson import Label
from mailfilter.status.attention import MUCH_SPAM, suspect_logins
from mailfilter.store.clock import DAY
from mailfilter.store.history import Entry
from mailfilter.store.searching import Search
from tests.mailbag import ham, spam
from tests.mta.clients import MilterClient, packet
from tests.servers.ports import free_port
from tests.waiting import wait_for


def test_a_flood_from_one_login_is_noticed_but_neither_tagged_nor_learned(serve, address, closes, trained, command):
    page, taught = f"127.0.0.1:{free_port()}", trained.lesson_counts("default")
    serve(f'[milter]\nlisten = "{address}"\nworkers = 1\n[web]\nlisten = "{page}"')
    client = closes(MilterClient(address))
    sent = [("bob", ham(number)) for number in range(1000, 1030)] + [("bob", spam(1000))]
    sent += [("ann", spam(number, sender="colleague1@example.org")) for number in range(1000, 1030)]
    for login, message in sent:
        client.socket.sendall(packet(b"D", b"M{auth_authen}\0%b@example.org\0" % login.encode()))
        assert client.send(message, ["stranger@example.com"]) == [b"c"]
    wait_for(lambda: len(trained.store.history.search(Search(), actions=["sent-spam"])) == 31)

    status = command("status")
    assert "The login ann@example.org may be stolen: in 24 hours it has sent 30 " in status
    assert "bob@" not in status
    with urlopen(f"http://{page}/metrics") as metrics:
        assert b"mailfilter_suspect_logins 1.0" in metrics.read()
    assert trained.lesson_counts("default") == taught
    assert trained.store.lessons.counts("default\tann@example.org") == dict.fromkeys(Label, 0)


def test_what_a_login_has_long_sent_is_not_sudden(engine):
    def sent(login, days_ago):
        at = time.time() - days_ago * DAY
        return [Entry(at, "milter", "default", "", "sent-spam", "score", "", "", recipients=login)] * MUCH_SPAM

    for login, days in {"weekly": [0, 8], "stolen": [0, 1, 2, 3], "mended": [2]}.items():
        for days_ago in days:
            engine.store.history.record(sent(login, days_ago))
    assert suspect_logins(engine.store) == {"stolen": MUCH_SPAM}
