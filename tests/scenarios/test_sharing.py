"""IMAP accounts that share a model, with real drags on a real Dovecot."""

import json
from contextlib import closing

import pytest

from mailfilter.accounts.single_pass import run_once
from mailfilter.config import load_config
from mailfilter.engine import Engine
from mailfilter.judge import Policy
from mailfilter.service import Context
from mailfilter.store import migrations, open_store
from mailfilter.store.migrations import format_3
from tests.mailbag import compose, ham, seminar, spam
from tests.servers.daemon import write_config


@pytest.fixture
def ann(server):
    user = server.user()
    user.seed(map(ham, range(40)))
    user.seed(map(spam, range(40)), "Junk")
    user.seed([compose("To a friend", sender=user.name, to="friend@example.net")], "Sent")
    return user


@pytest.fixture
def once(config_file, state_dir):
    def run():
        config = load_config(config_file)
        with closing(open_store(state_dir, config.store)) as store:
            run_once(Context(config, config_file, state_dir, Engine(store, Policy(config.filter)), False))

    return run


@pytest.fixture
def share(config_file, once):
    def configure(*users):
        write_config(config_file, [user.account(name=user.name, model="default") for user in users])
        once()

    return configure


@pytest.fixture
def folders_of(once):
    def deliver(message, *users):
        for user in users:
            user.deliver(message)
        once()
        return [user.folder_of(message) for user in users]

    return deliver


def test_a_new_user_is_filtered_at_once_and_drags_count_for_one_until_three_agree(server, ann, share, folders_of):
    users = [ann, server.user(), server.user(), server.user()]
    share(*users)
    assert folders_of(spam(1000), *users) == ["Junk"] * 4
    assert folders_of(seminar(1), *users) == ["INBOX"] * 4
    ann.move(seminar(1), "INBOX", "Junk")
    assert folders_of(seminar(2), *users) == ["Junk", "INBOX", "INBOX", "INBOX"]
    for user in users[1:3]:
        user.move(seminar(2), "INBOX", "Junk")
    folders_of(ham(1000), *users)
    assert folders_of(seminar(3), *users) == ["Junk"] * 4


@pytest.mark.parametrize("is_from_format_1", [False, True])
def test_an_accounts_lessons_stay_its_own_as_others_come_and_go(
    server, ann, share, folders_of, once, command, engine, tmp_path, is_from_format_1
):
    def reason_for_friend(user):
        (letter := tmp_path / "letter.eml").write_bytes(ham(1000, sender="friend@example.net"))
        return json.loads(command("classify", "--json", "--for", user.name, letter))["reason"]

    share(ann)
    folders_of(seminar(1), ann)
    ann.move(seminar(1), "INBOX", "Junk")
    once()
    if is_from_format_1:
        engine.store.database.query("UPDATE lessons SET teacher = ''")
        migrations.run(engine.store.database, [format_3.MODELS_AND_TEACHERS])
    share(ann, bob := server.user())
    assert folders_of(seminar(2), ann, bob) == ["Junk", "INBOX"]
    assert folders_of(spam(1000), ann, bob) == ["Junk", "Junk"]
    assert [reason_for_friend(user) for user in (ann, bob)] == ["correspondent", "score"]
    share(ann)
    assert folders_of(seminar(3), ann) == ["Junk"]
    assert reason_for_friend(ann) == "correspondent"


def test_a_layer_follows_an_account_that_is_given_an_address(server, ann, share, config_file, folders_of):
    share(ann, bob := server.user("bob"))
    assert folders_of(seminar(1), bob) == ["INBOX"]
    bob.move(seminar(1), "INBOX", "Junk")
    share(ann, bob)
    accounts = [ann.account(name=ann.name), bob.account(name="bob", addresses=["robert@example.org"])]
    write_config(config_file, [account | {"model": "default"} for account in accounts])
    assert folders_of(seminar(2), ann, bob) == ["INBOX", "Junk"]
