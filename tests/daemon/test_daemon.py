"""The real process, with the status page as its one service."""

import signal
import socket
import struct

from mailfilter.daemon.lock import is_daemon_running
from tests.mailbag import compose
from tests.servers.daemon import write_config
from tests.servers.dovecot import dovecot
from tests.servers.ports import free_port
from tests.waiting import wait_for
from tests.web.page import fetch


def configure(config_file, port, more=""):
    config_file.write_text(f'[web]\nlisten = "127.0.0.1:{port}"\n{more}')
    return port


def until(notices, field):
    while field not in (notice := notices()):
        pass
    return notice


def test_tells_systemd_when_it_is_ready_alive_and_stopping(config_file, start_daemon, notices):
    port = configure(config_file, free_port())
    daemon = start_daemon(WATCHDOG_USEC="200000")
    assert notices() == {"READY": "1", "STATUS": f"web on 127.0.0.1:{port}"}
    assert fetch(port, "/healthz").status == 200
    assert [notices()["WATCHDOG"] for _ in range(3)] == ["1"] * 3
    daemon.process.send_signal(signal.SIGTERM)
    until(notices, "STOPPING")
    assert daemon.process.wait() == 0
    assert daemon.log().endswith("info: stopped\n")


def test_reload_takes_a_good_config_and_keeps_the_old_one_otherwise(config_file, start_daemon, notices):
    configure(config_file, free_port())
    daemon = start_daemon()
    until(notices, "READY")

    def reload():
        daemon.process.send_signal(signal.SIGHUP)
        assert until(notices, "RELOADING")["MONOTONIC_USEC"].isdigit()
        return until(notices, "READY")["STATUS"]

    port = configure(config_file, free_port())
    assert reload() == f"web on 127.0.0.1:{port}"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for text, complaint in [
            ("[web]\nlisen = 1", "did you mean 'listen'"),
            ("", "nothing to run"),
            ('[web]\n[store]\nurl = "postgresql:///other"', "takes a restart"),
            (f'[web]\nlisten = "127.0.0.1:{taken.getsockname()[1]}"', "Address already in use"),
        ]:
            config_file.write_text(text)
            status = reload()
            assert "keeping the old config" in status
            assert complaint in status
            assert fetch(port, "/healthz").status == 200
    assert "Traceback" not in daemon.log()


def test_serves_an_activated_socket_across_a_reload(config_file, start_daemon):
    configure(config_file, free_port())
    passed = free_port()
    daemon = start_daemon(["systemd-socket-activate", f"--listen=127.0.0.1:{passed}", "--fdname=web"])
    daemon.wait_for_log("Listening on")
    assert fetch(passed, "/healthz").status == 200
    daemon.process.send_signal(signal.SIGHUP)
    assert fetch(passed, "/healthz").status == 200
    daemon.wait_for_log("reloaded")
    assert fetch(passed, "/healthz").status == 200


def test_refuses_a_socket_that_no_section_wants(config_file, start_daemon):
    configure(config_file, free_port())
    passed = free_port()
    daemon = start_daemon(["systemd-socket-activate", f"--listen=127.0.0.1:{passed}", "--fdname=milter"])
    daemon.wait_for_log("Listening on")
    with socket.create_connection(("127.0.0.1", passed)):
        assert daemon.process.wait() == 78
    assert "add [milter] to the config" in daemon.log()


def test_one_daemon_to_a_state_folder(config_file, start_daemon, state_dir, cli):
    configure(config_file, free_port())
    first = start_daemon()
    first.wait_for_log("ready")
    assert is_daemon_running(state_dir)
    for flags in ([], ["--once"]):
        assert b"another daemon is already running" in cli("--config", config_file, "run", *flags, status=75).stderr
    first.process.kill()
    first.process.wait()
    assert not is_daemon_running(state_dir)
    start_daemon().wait_for_log("ready")


def test_lines_carry_priorities_when_the_log_is_the_journal(config_file, start_daemon, tmp_path):
    configure(config_file, free_port())
    (tmp_path / "daemon.log").touch()
    stream = (tmp_path / "daemon.log").stat()
    daemon = start_daemon(JOURNAL_STREAM=f"{stream.st_dev}:{stream.st_ino}")
    daemon.wait_for_log("<6>ready")
    config_file.write_text("?")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for_log("<3>reload failed")


def test_every_mail_listener_takes_an_activated_socket(config_file, start_daemon):
    ports = {name: free_port() for name in ("smtp", "lmtp", "milter")}
    sections = [f'[{name}]\nlisten = "127.0.0.1:{free_port()}"\n' for name in ports]
    config_file.write_text(f'relay = "127.0.0.1:{free_port()}"\n'.join(sections))
    listens = [f"--listen=127.0.0.1:{port}" for port in ports.values()]
    daemon = start_daemon(["systemd-socket-activate", *listens, f"--fdname={':'.join(ports)}"])
    daemon.wait_for_log("Listening on", times=3)
    for name in ("smtp", "lmtp"):
        with socket.create_connection(("127.0.0.1", ports[name]), 60) as client:
            assert client.recv(4) == b"220 "
    with socket.create_connection(("127.0.0.1", ports["milter"]), 60) as client:
        client.sendall(struct.pack("!IcIII", 13, b"O", 6, 0x1FF, 0x1FFFFF))  # Negotiates options.
        assert client.recv(5)[4:] == b"O"
    daemon.wait_for_log("milter on its socket unit")


def test_watchers_feed_the_watchdog_and_take_a_new_config(config_file, start_daemon, notices):
    with dovecot() as server:
        user = server.user()
        write_config(config_file, [user.account()])
        daemon = start_daemon(WATCHDOG_USEC="2000000")
        assert until(notices, "WATCHDOG")["STATUS"] == "watching 1 account"
        daemon.wait_for_log("up to date")
        write_config(config_file, [user.account()], filter={"block": ["example.net"]})
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for_log("up to date", times=2)
        message = user.deliver(compose(sender="offers@example.net"))
        wait_for(lambda: user.folder_of(message) == "Junk")
        assert daemon.stop() == 0


def test_the_reload_command_fails_when_the_daemon_refuses_the_config(config_file, start_daemon, command):
    assert "no daemon is running" in command("reload", status=1)
    assert "not running" in command("check", "--quick", status=1)
    config_file.write_text(f'[web]\nlisten = "127.0.0.1:{free_port()}"')
    start_daemon().wait_for_log("ready:")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        config_file.write_text(f'[web]\nlisten = "127.0.0.1:{taken.getsockname()[1]}"')
        assert "cannot listen" in command("reload", status=78)
    command("reload")
    command("check", "--quick")
