"""Who may teach for whom. tests/vm tries it with several real accounts."""

import os
import pwd
import socket
import stat
import struct
import subprocess

import pytest

from mailfilter.config.listeners import TransitSettings
from mailfilter.mail.extract import extract
from mailfilter.mta import callers
from mailfilter.mta.callers import UNKNOWN, uid_of_peer, why_refused
from mailfilter.store.layer_names import layer_name
from tests.mailbag import seminar
from tests.waiting import wait_for

LOGIN, NOBODY = "daemon", pwd.getpwnam("nobody").pw_uid
UID = pwd.getpwnam(LOGIN).pw_uid


@pytest.mark.parametrize(
    ("uid", "user", "settings", "may"),
    [
        (0, "", {}, True),
        (None, "ann@example.org", {}, True),
        (UID, "daemon", {"login_domain": "example.org"}, True),
        (UID, "daemon@example.org", {"login_domain": "Example.org"}, True),
        (UID, "daemon@example.net", {"login_domain": "example.org"}, False),
        (UID, "ann@example.org", {}, False),
        (UID, "", {}, False),
        (NOBODY, "", {}, False),
        (UNKNOWN, "ann", {}, False),
        (54321, "ann", {}, False),
        (54321, "ann", {"mail_users": (54321,)}, True),
        (UID, "", {"mail_users": ("absent", LOGIN)}, True),
    ],
)
def test_who_may_teach(uid, user, settings, may):
    assert (why_refused(uid, user, TransitSettings(**settings)) == "") == may


def test_a_caller_who_has_hung_up_is_not_taken_for_root():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        client = socket.create_connection(listening.getsockname())
        with listening.accept()[0] as connection:
            client.shutdown(socket.SHUT_WR)  # As spamc does.
            assert uid_of_peer(connection) == os.geteuid()
            client.close()
            assert uid_of_peer(connection) == UNKNOWN


@pytest.fixture
def as_an_ordinary_account(monkeypatch):
    monkeypatch.setattr(callers, "mail_uids", lambda _: set())
    monkeypatch.setattr(pwd, "getpwuid", lambda _: pwd.struct_passwd(("ann", "", 0, 0, "", "", "")))


@pytest.mark.parametrize("is_unix", [False, True])
def test_spamc_teaches_only_for_its_caller(serve, address, socket_dir, trained, as_an_ordinary_account, is_unix):
    listen = f"unix:{socket_dir}/spamd" if is_unix else address
    serve(f'[spamd]\nlisten = "{listen}"\nworkers = 1\n[transit]\nlogin_domain = "example.org"')
    server = ["-U", f"{socket_dir}/spamd"] if is_unix else ["-d", "127.0.0.1", "-p", address.partition(":")[2]]
    statuses = [
        subprocess.run(["spamc", "-x", *server, "-L", "spam", "-u", user], input=seminar(1), check=False).returncode
        for user in ("root", "bob@example.org", "ann")
    ]
    assert [status == 0 for status in statuses] == [False, False, True]
    logs = "default", layer_name("default", "bob@example.org"), layer_name("default", "ann@example.org")
    assert [bool(trained.store.lessons.find(log, [extract(seminar(1)).key])) for log in logs] == [False, False, True]
    assert "ann may not teach for bob@example.org" in trained.store.problems.all()[0]


def test_a_unix_socket_admits_the_mail_system_alone(serve, socket_dir):
    serve(f'[spamd]\nlisten = "unix:{socket_dir}/spamd"\nworkers = 1\n[transit]\nmail_users = ["{LOGIN}"]')
    assert stat.S_IMODE((socket_dir / "spamd").stat().st_mode) == 0o660
    acl = os.getxattr(socket_dir / "spamd", "system.posix_acl_access")
    admitted = {uid for _, access, uid in struct.iter_unpack("<HHI", acl[4:]) if access}
    assert UID in admitted and NOBODY not in admitted


def test_the_spool_drops_what_is_no_drag_of_its_owners(serve, tmp_path, trained, as_an_ordinary_account):
    (spool := tmp_path / "spool").mkdir()
    (tmp_path / "private").write_bytes(b"ann\nJunk\njunk\n" + seminar(1))
    (spool / "1").symlink_to(tmp_path / "private")
    (spool / "2").hardlink_to(tmp_path / "private")
    (spool / "3").write_bytes(b"bob\nJunk\njunk\n" + seminar(1))
    (spool / "4").write_bytes(b"\xff\0" * 5000)
    (spool / "5").touch()
    os.mkfifo(spool / "6")
    (spool / "7").write_bytes(b"ann\nJunk\njunk\n" + seminar(2))
    serve('[transit]\ndrag_spool = "spool"')
    wait_for(lambda: not (spool / "7").exists())
    keys = [extract(seminar(number)).key for number in (1, 2)]
    found = [list(trained.store.lessons.find(layer_name("default", user), keys)) for user in ("ann", "bob")]
    assert found == [keys[1:], []]
