"""The units, their installation into scratch folders, and commands run as root on the service's folders."""

import os
import pwd
import re
import shutil
import stat
import subprocess
import sys
from argparse import Namespace

import pytest

from mailfilter.cli import environment, main
from mailfilter.cli.commands import install_service
from mailfilter.cli.environment import hand_to_owner
from tests.mailbag import spam

NOBODY = pwd.getpwnam("nobody")


def as_root(test):
    """Only root can give a file to another user. For anyone else, the test runs in a pytest under fakeroot."""

    def under_fakeroot(request, tmp_path):
        assert shutil.which("fakeroot"), "fakeroot is not installed: run .ci/install-servers"
        command = ["fakeroot", sys.executable, "-m", "pytest", f"--basetemp={tmp_path}/faked", request.node.nodeid]
        done = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr

    return test if os.geteuid() == 0 else under_fakeroot


def analyze(*arguments, **environment):
    command = ["systemd-analyze", "--man=no", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **environment}, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def exposure(unit):
    return float(re.search(r"Overall exposure level .*: ([\d.]+)", analyze("security", "--offline=true", unit))[1])


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """Stands in for the programs that would change this machine, and lists their calls."""
    programs, record = tmp_path / "bin", tmp_path / "calls"
    programs.mkdir()
    for name in ("systemctl", "systemd-sysusers"):
        (programs / name).write_text(f'#!/bin/sh\necho {name} "$@" >> {record}\n')
        (programs / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}")
    return lambda: record.read_text().splitlines()


@pytest.fixture
def system(tmp_path, monkeypatch, calls):
    """A scratch machine, on which root has run `init` and `train`."""
    root = tmp_path / "machine"
    for module, name in [
        (environment, "SYSTEM_CONFIG"),
        (environment, "SYSTEM_STATE"),
        (install_service, "SYSTEM_UNITS"),
        (install_service, "RUNTIME_FOLDER"),
    ]:
        monkeypatch.setattr(module, name, root / getattr(module, name).relative_to("/"))
    monkeypatch.setattr(install_service, "SYSUSERS", root / "sysusers.conf")
    monkeypatch.setattr(install_service, "SERVICE_USER", "nobody")
    monkeypatch.setenv("HOME", str(root / "root"))
    monkeypatch.delenv("XDG_CONFIG_HOME")
    monkeypatch.delenv("XDG_STATE_HOME")
    own = root / "root/.config/mailfilter"
    own.mkdir(parents=True)
    (own / "config.toml").write_text('[[account]]\nname="a"\nhost="localhost"\nuser="a"\npassword_file="a.password"')
    (own / "a.password").touch(0o600)
    (own / "unrelated").touch()
    (root / "spam.eml").write_bytes(spam(1))
    assert main(["train", "--spam", str(root / "spam.eml")]) == 0
    return root


def test_the_shipped_units_are_valid_and_hardened(tmp_path):
    analyze("verify", *install_service.UNITS.glob("*.socket"), install_service.UNITS / "mailfilter.service")
    analyze("verify", "--user", install_service.UNITS / "user/mailfilter.service", XDG_RUNTIME_DIR=str(tmp_path))
    assert exposure(install_service.UNITS / "mailfilter.service") <= 1.5


def test_installs_a_user_unit_whatever_its_paths_hold(tmp_path, cli, calls):
    config = tmp_path / '50% "$HOME".toml'
    config.write_text("[web]")
    cli("--config", config, "install-service", "--user")
    unit = tmp_path / "xdg-config/systemd/user/mailfilter.service"
    assert (
        f'ExecStart={sys.executable} -P -m mailfilter --config "{tmp_path}/50%% \\"$$HOME\\".toml"' in unit.read_text()
    )
    analyze("verify", "--user", unit, XDG_RUNTIME_DIR=str(tmp_path))
    orders = ["daemon-reload", "enable mailfilter.service", "restart mailfilter.service"]
    assert calls() == [f"systemctl --user {order}" for order in orders]


def test_uninstalls_a_user_unit_and_keeps_the_rest(tmp_path, config_file, command, calls):
    command("install-service", "--user")
    assert f"Kept: the config, {config_file}" in command("uninstall-service", "--user")
    assert not list((tmp_path / "xdg-config/systemd/user").iterdir())
    assert calls()[3:] == ["systemctl --user disable --now mailfilter.service", "systemctl --user daemon-reload"]
    assert "No service is installed" in command("uninstall-service", "--user")


def test_installs_nothing_without_a_config(tmp_path, cli, calls):
    assert b"mailfilter init" in cli("install-service", "--user", status=78).stderr
    assert not (tmp_path / "xdg-config").exists()


@as_root
def test_the_system_service_takes_over_roots_config_and_state(system, calls, capsys):
    assert main(["install-service"]) == 0
    unit = system / "etc/systemd/system/mailfilter.service"
    analyze("verify", *unit.parent.iterdir())
    assert exposure(unit) <= 1.5
    assert calls()[-1] == "systemctl restart mailfilter.service"
    assert sorted(file.name for file in (system / "etc/mailfilter").iterdir()) == ["a.password", "config.toml"]
    password = (system / "etc/mailfilter/a.password").stat()
    assert (password.st_uid, password.st_gid, stat.S_IMODE(password.st_mode)) == (0, NOBODY.pw_gid, 0o640)
    assert {path.owner() for path in [environment.SYSTEM_STATE, *environment.SYSTEM_STATE.rglob("*")]} == {"nobody"}

    no_flags = Namespace(config=None, state_dir=None)
    assert environment.config_path(no_flags) == environment.SYSTEM_CONFIG
    assert environment.state_dir(no_flags) == environment.SYSTEM_STATE
    assert main(["status"]) == 0
    assert "0 good messages, 1 spam" in capsys.readouterr().out
    assert main(["install-service"]) == 0

    assert main(["uninstall-service"]) == 0
    assert re.fullmatch(r"systemctl disable --now (\S+socket )+mailfilter.service", calls()[-2])
    assert (list(unit.parent.iterdir()), install_service.SYSUSERS.exists()) == ([], False)
    assert environment.SYSTEM_CONFIG.exists()


def test_a_program_in_a_home_folder_is_let_into_the_sandbox(monkeypatch, capsys):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(sys, "prefix", "/root/.local/pipx/venvs/mailfilter")
    assert main(["install-service", "--print"]) == 0
    assert "\nBindReadOnlyPaths=/root/.local/pipx/venvs/mailfilter\n" in capsys.readouterr().out


@as_root
def test_root_leaves_the_state_to_its_owner(state_dir, cli):
    state_dir.mkdir()
    os.chown(state_dir, NOBODY.pw_uid, NOBODY.pw_gid)
    cli("train", "--spam", "-", stdin=spam(1))
    assert {path.owner() for path in state_dir.rglob("*")} == {"nobody"}


@as_root
def test_root_gives_away_nothing_that_is_only_linked_there(state_dir, tmp_path):
    state_dir.mkdir()
    os.chown(state_dir, NOBODY.pw_uid, NOBODY.pw_gid)
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "file").touch()
    (state_dir / "folder").symlink_to(outside)
    (state_dir / "soft").symlink_to(outside / "file")
    (state_dir / "hard").hardlink_to(outside / "file")
    hand_to_owner(state_dir)
    assert outside.owner() == (outside / "file").owner() == "root"


@as_root
def test_a_config_that_is_already_in_etc_is_used(system, calls, capsys):
    shutil.rmtree(system / "root/.config")
    assert main(["install-service"]) == 78
    assert "init-server" in capsys.readouterr().err
    environment.SYSTEM_CONFIG.parent.mkdir(parents=True)
    environment.SYSTEM_CONFIG.write_text('[milter]\nlisten = "127.0.0.1:10024"')
    assert main(["install-service"]) == 0
    assert calls()[-1] == "systemctl restart mailfilter.service"

    environment.server_record().write_text("[]")
    assert main(["uninstall-service"]) == 2
    assert "init-server --remove" in capsys.readouterr().err
