"""Whenever filtering or learning has stopped, `status`, `check` and /healthz all say so."""

import json
import resource
import subprocess
import sys

import pytest

from mailfilter.judge import Policy
from mailfilter.status.stoppages import stoppages
from mailfilter.store import problems
from mailfilter.store.problems import Problems
from tests.mailbag import spam
from tests.servers.daemon import daemon, write_config
from tests.servers.ports import free_port
from tests.servers.quirks import Quirks, quirk_proxy
from tests.waiting import wait_for
from tests.web.page import fetch


def test_all_three_tell_of_a_problem_until_it_is_cleared(cli, config_file, state_dir, user):
    port = free_port()
    write_config(config_file, [user.account()], web={"listen": f"127.0.0.1:{port}"})
    with daemon(config_file, state_dir) as running:
        running.wait_until_watching()
        running.wait_for_log("ready")
        elsewhere = Problems(state_dir)
        elsewhere.report("learning from /srv/Junk", "it cannot be read")
        said = b"learning from /srv/Junk has stopped: it cannot be read"
        assert said in cli("--config", config_file, "status").stdout
        assert said in cli("--config", config_file, "check", status=1).stdout
        health = fetch(port, "/healthz")
        assert (health.status, json.loads(health.text)) == (503, {"status": "stopped", "problems": 1})
        elsewhere.clear("learning from /srv/Junk")
        assert fetch(port, "/healthz").status == 200
        assert b"needs 20 more good messages" in cli("--config", config_file, "check").stdout


def test_a_dead_daemon_is_missed_at_once_unless_cron_takes_over(cli, command, config_file, state_dir, user, trained):
    write_config(config_file, [user.account()])
    with daemon(config_file, state_dir) as running:
        running.wait_until_watching()
    assert "daemon is not running" in command("status")
    assert command("check").endswith("mail is not being filtered.\n")
    assert "\nNOTE    filtering: " in command("check")
    cli("--config", config_file, "run", "--once")
    assert "daemon is not running" not in command("status")
    assert command("check").endswith("All is well.\n")


def test_a_problem_ends_with_the_process_that_met_it(tmp_path):
    script = (
        "import sys, pathlib, mailfilter.store.problems as p; p.Problems(pathlib.Path(sys.argv[1])).report('x', 'y')"
    )
    with subprocess.Popen([sys.executable, "-c", f"{script}; input()", tmp_path], stdin=subprocess.PIPE) as other:
        wait_for(lambda: Problems(tmp_path).all() == ["x has stopped: y"])
        other.kill()
    assert Problems(tmp_path).all() == []
    assert not list(tmp_path.glob("problem-*"))


def test_a_passing_problem_needs_no_clearing(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(problems, "PASSING_SECONDS", 0.01)
    Problems(tmp_path).report("relaying", "the next hop is down", is_passing=True)
    wait_for(lambda: not Problems(tmp_path).all())
    assert caplog.messages == ["relaying has stopped: the next hop is down"]


@pytest.mark.parametrize(("name", "status"), [("status", 0), ("check", 1)])
def test_a_full_disk_is_noticed_although_reading_works(trained, config_file, state_dir, name, status):
    config_file.touch()
    done = subprocess.run(
        [sys.executable, "-m", "mailfilter", "--config", config_file, "--state-dir", state_dir, name],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
        capture_output=True,
        check=False,
    )
    assert (done.returncode, b"cannot write in" in done.stdout) == (status, True), done


def test_a_model_that_cannot_judge_is_a_problem_until_it_can(trained, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Policy, "decide", lambda *_: 1 / 0)
        trained.judge(spam(1000))
    assert trained.store.problems.all() == ["judging with the model default has stopped: division by zero"]
    trained.judge(spam(1000))
    assert trained.store.problems.all() == []


def test_an_account_whose_moves_are_refused_is_failing(server, site):
    class OverQuota(Quirks):
        def refusal(self, command):
            return b"NO [OVERQUOTA] Mailbox is full" if command.startswith(b"UID MOVE") else None

    with quirk_proxy(server.port, OverQuota) as proxy:
        site.seed().configure(port=proxy.port)
        site.start()
        site.user.deliver(spam(1000))
        [said] = wait_for(lambda: list(stoppages(site.store, site.context().config, "running")))
    assert "cannot move mail to 'Junk'" in said


def test_a_daemon_on_a_dry_run_is_not_said_to_filter(site, cli):
    site.start("--dry-run")
    assert b"runs with --dry-run" in cli("--config", site.config_path, "check", status=1).stdout
