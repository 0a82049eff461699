import socket

import pytest

from mailfilter.config import load_config
from mailfilter.config.listeners import SmtpSettings
from mailfilter.errors import ConfigError, MailfilterError
from mailfilter.mta.smtp import probe
from mailfilter.mta.sockets import Clients
from tests.mailbag import spam
from tests.mta.clients import MilterClient
from tests.records import account

RELAY = 'listen = "127.0.0.1:10025"\nrelay = "127.0.0.1:10026"\n'


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('[milter]\nlisten = "0.0.0.0:10024"', "other machines can reach"),
        ('[milter]\nlisten = "inet:10024@localhost"', 'write "host:port"'),
        ('[milter]\nlisten = "[::]:10024"\nclients = ["mx"]', "write an address, or a network"),
        ('[milter]\nlisten = "[::1]:10024"\nreject_threshold = 0.6', "raise it above spam_threshold"),
        ('[smtp]\nlisten = "127.0.0.1:25"\nrelay = "127.0.0.1:25"', "would loop"),
        (f"[smtp]\n{RELAY}reject_threshold = 0.99999", "would bounce"),
        (f"[lmtp]\n{RELAY}reject_threshold = 0.99999", "would bounce"),
        (f'[smtp]\n{RELAY}relay_ca_file = "ca.pem"', "add relay_starttls"),
        ('[transit.models]\nsales = "sales"', '"@example.org"'),
        ('[transit]\nspam_maildirs = ["a"]\nham_maildirs = ["a"]', "in both"),
        ('[transit]\nspam_maildirs = ["~{user}/Maildir/.Junk"]', "write it in full"),
        ('[transit]\nspam_maildirs = ["a\\u0000"]', "is no path"),
        ('[transit.models]\n"@example.org" = "default\\tann"', "choose a printable name"),
        (account("ann", 'model = "a\\u0000"'), "choose a printable name"),
        (f"[smtp]\n{RELAY}{account('smtp')}", "rename the account"),
    ],
)
def test_a_wrong_config_says_how_to_put_it_right(config_file, text, complaint):
    config_file.write_text(text)
    with pytest.raises(ConfigError, match=complaint):
        load_config(config_file)


def test_clients_are_this_machine_and_the_named_networks():
    clients = Clients(["192.0.2.0/28"])
    assert all(host in clients for host in ["127.0.0.1", "::1", "192.0.2.15", "::ffff:192.0.2.1"])
    assert not any(host in clients for host in ["192.0.2.16", "2001:db8::1", "::ffff:198.51.100.1"])


def test_a_stranger_is_turned_away(relay, monkeypatch):
    monkeypatch.setattr(Clients, "__contains__", lambda *_: False)
    assert relay().banner.startswith("421 4.7.1")


def test_a_dead_daemons_socket_is_replaced_and_a_live_ones_is_not(serve, socket_dir):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(f"{socket_dir}/milter")
    config = f'[milter]\nlisten = "unix:{socket_dir}/milter"\nworkers = 1'
    serve(config)
    with pytest.raises(ConfigError, match=r"milter\.listen: cannot listen"):
        serve(config)
    with MilterClient(f"unix:{socket_dir}/milter") as client:
        assert client.status(spam(1000)).startswith("Yes")


def test_the_probe_greets_the_next_hop_or_says_why_not(address, next_hop):
    settings = SmtpSettings(listen=address, relay=next_hop.address)
    probe("smtp", settings)
    next_hop.faults["hello"] = "500 5.5.1 Unknown command"
    with pytest.raises(MailfilterError, match=r"smtp\.relay: .*Unknown command"):
        probe("smtp", settings)
