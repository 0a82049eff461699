"""The daemon repairs its store, and filtering goes on."""

import subprocess

import pytest

from mailfilter.store.sqlite import FILE_NAME
from mailfilter.store.sqlite.plain_database import PAGE_BYTES
from mailfilter.store.sqlite.repairing import damaged_files
from mailfilter.store.sqlite.soundness import examine
from tests.mailbag import ham, spam
from tests.waiting import wait_for


def zero_root_of(site, table):
    """In another process, since closing the file here would drop this one's locks on it."""
    site.store.database.scrub()
    [(page,)] = site.store.database.query("SELECT rootpage FROM sqlite_master WHERE name = ?", [table]) or [(1,)]
    where = [f"of={site.state_dir / FILE_NAME}", f"bs={PAGE_BYTES}", f"seek={page - 1}", "count=1", "conv=notrunc"]
    subprocess.run(["dd", "if=/dev/zero", *where], check=True, capture_output=True)


@pytest.mark.parametrize(
    "table", ["the schema", "lessons", "models", "imap_accounts", "imap_folders", "imap_messages", "imap_places"]
)
def test_a_pass_repairs_the_store_and_undoes_no_rescue(site, cli, table):
    user = site.seed().user
    site.configure()
    site.run_once()
    rescued, junked = user.deliver(spam(1000)), user.deliver(spam(1001))
    site.run_once()
    user.move(rescued, "Junk", "INBOX")
    site.run_once()
    zero_root_of(site, table)
    cli("--config", site.config_path, "run", "--once")
    assert len(damaged_files(site.state_dir)) == 1
    letters = [rescued, junked, user.deliver(ham(1002)), user.deliver(spam(1002))]
    cli("--config", site.config_path, "run", "--once")
    assert [user.folder_of(each) for each in letters] == ["INBOX", "Junk", "INBOX", "Junk"]
    assert site.lesson(rescued)[0] == "ham"
    assert list((site.state_dir / "backups").glob("*.db"))


def test_a_running_daemon_repairs_what_another_process_finds(site):
    site.seed().configure()
    running = site.start()
    zero_root_of(site, "lessons")
    assert not examine(site.state_dir / FILE_NAME)
    running.wait_for_log("Nothing was lost")
    assert [site.receive(each) for each in (ham(1000), spam(1000))] == ["INBOX", "Junk"]
    site.user.move(ham(1000), "INBOX", "Junk")
    assert wait_for(lambda: site.lesson(ham(1000)))[0] == "spam"
