"""Several real daemons with one PostgreSQL and one Dovecot."""

import itertools
import json
import re
from collections import Counter
from contextlib import ExitStack, suppress

import pytest

from mailfilter.config.sections import StoreSettings
from mailfilter.errors import StoreError
from mailfilter.mail.extract import extract
from mailfilter.store.layer_names import layer_name
from tests.mailbag import ham, spam
from tests.servers.daemon import daemon, write_config
from tests.servers.dovecot import dovecot
from tests.servers.postgresql import link, postgresql
from tests.waiting import wait_for

TAKEOVER_SECONDS = 30


@pytest.fixture
def server():
    """Of its own, since it is stopped."""
    with postgresql() as running:
        yield running


@pytest.fixture
def settings(server):
    return StoreSettings(url=server.new_database())


class Site:
    def __init__(self, imap, store, folder, stack):
        self.users = [imap.user() for _ in range(3)]
        self.names = [user.account()["name"] for user in self.users]
        self.store = store
        self.nodes = []
        self._folder = folder
        self._stack = stack
        self._numbers = itertools.count(1000)
        self._delivered = []

    def start_node(self, url):
        home = self._folder / f"node{len(self.nodes)}"
        home.mkdir()
        accounts = [user.account(model="default") for user in self.users]
        self.config = write_config(home / "config.toml", accounts, store={"url": url})
        self.nodes.append(node := self._stack.enter_context(daemon(self.config, home / "state")))
        self._stack.callback(lambda: print(node.log()))
        return node

    def shares(self):
        """The accounts that each node has said it watches."""
        return [
            [name for name in self.names if re.findall(f"{name}: (up to date|no longer)", log)[-1:] == ["up to date"]]
            for log in (node.log() for node in self.nodes)
        ]

    def deliver(self):
        """One ham and three spam for each user."""
        for user in self.users:
            for make, folder in ((ham, "INBOX"), *[(spam, "Junk")] * 3):
                self._delivered.append((user, user.deliver(make(next(self._numbers))), folder))

    def rescue(self):
        """Each user takes a message out of Junk. Returns their keys."""
        keys = []
        for user in self.users:
            message = next(each[1] for each in self._delivered if (each[0], each[2]) == (user, "Junk"))
            user.move(message, "Junk", "INBOX")
            self._delivered[self._delivered.index((user, message, "Junk"))] = user, message, "INBOX"
            keys.append(extract(message).key)
        return keys

    def is_settled(self):
        """Every message is in its place, once, and has had one decision."""
        with suppress(StoreError):
            decided = self.store.database.query("SELECT key FROM history WHERE action IN ('kept', 'junked')")
            return Counter(decided) == Counter((extract(each[1]).key,) for each in self._delivered) and all(
                sorted(user.messages(folder))
                == sorted(message for whose, message, where in self._delivered if (whose, where) == (user, folder))
                for user in self.users
                for folder in ("INBOX", "Junk")
            )
        return False


@pytest.fixture
def site(trained, tmp_path):
    with dovecot() as imap, ExitStack() as stack:
        yield Site(imap, trained.store, tmp_path, stack)


def test_three_nodes_go_through_a_killed_node_and_a_database_restart(site, server, settings, cli, tmp_path):
    for _ in range(3):
        site.start_node(settings.url)
    wait_for(lambda: sorted(site.shares()) == [[name] for name in site.names])
    site.deliver()
    wait_for(site.is_settled)

    site.deliver()
    site.nodes.pop(0).kill()
    site.deliver()
    wait_for(site.is_settled, TAKEOVER_SECONDS)

    site.deliver()
    server.stop("immediate")
    site.deliver()
    rescued = site.rescue()
    status = json.loads(cli("--config", site.config, "status", "--json", status=75).stdout)
    assert "IMAP work is paused" in status["attention"][0]
    server.start()
    wait_for(site.is_settled)

    lessons, layers = site.store.lessons, [layer_name("default", user.name) for user in site.users]
    wait_for(lambda: all(lessons.find(layer, [key]) for layer, key in zip(layers, rescued, strict=True)))
    assert [node.stop() for node in site.nodes] == [0, 0]
    assert site.is_settled()
    assert [lessons.extent(layer).head for layer in layers] == [1, 1, 1]
    assert [actions["rescued"] for actions in site.store.history.totals().values()] == [1, 1, 1]
    assert not list(tmp_path.rglob("*.db"))


def test_a_node_that_is_cut_off_stops_and_another_takes_over(site, server, settings):
    with link(server, settings.url) as way:
        connected = site.start_node(settings.url)
        cut_off = site.start_node(way.url)
        wait_for(lambda: all(site.shares()) and sorted(itertools.chain(*site.shares())) == site.names)
        way.is_cut = True
        site.deliver()
        wait_for(site.is_settled, TAKEOVER_SECONDS)
        connected.wait_for_log(": junked", times=9)
        assert ": junked" not in cut_off.log()
