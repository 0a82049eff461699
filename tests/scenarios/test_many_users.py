"""What an admin of a thousand users is shown."""

import tomlkit

from mailfilter.config import load_config
from mailfilter.lesson import Label, Lesson
from mailfilter.mail.extract import Extract
from mailfilter.service import Context
from mailfilter.store.layer_names import layer_name
from mailfilter.teach.door import record
from mailfilter.web.monitoring import Monitoring

USERS = [f"user{number}@example.org" for number in range(1000)]
MILTER = {"listen": "127.0.0.1:10024"}


def test_status_sums_up_layers_and_mapped_models(trained, config_file, command):
    config_file.write_text(
        tomlkit.dumps({"milter": MILTER, "transit": {"models": {user: user for user in USERS[:500]}}})
    )
    with trained.store.transaction():
        for log in *USERS[:500], *(layer_name("default", user) for user in USERS[500:]):
            record(trained, [Lesson(Extract("0" * 32), Label.SPAM)], log)
    printed = command("status")
    assert len(printed.splitlines()) < 25
    assert "on top: 500 users" in printed and "And 491 more models" in printed
    assert "before it junks anything" not in printed


def test_status_and_metrics_sum_up_accounts(trained, config_file, state_dir, command):
    accounts = [{"name": user, "host": "127.0.0.1", "user": user, "password_file": "password"} for user in USERS]
    config_file.write_text(tomlkit.dumps({"account": accounts}))
    with trained.store.transaction():
        for number, user in enumerate(USERS):
            trained.store.health.report(user, "" if number % 10 else "the password was refused")
    printed = command("status")
    assert len(printed.splitlines()) < 35 and "Accounts: 900 ok, 100 failing" in printed
    metrics = Monitoring(Context(load_config(config_file), config_file, state_dir, trained), None).collect()
    samples = [sample for metric in metrics for sample in metric.samples]
    assert len(samples) < 40
    assert [(each.labels, each.value) for each in samples if each.name == "mailfilter_account_up"] == [
        ({"source": "accounts"}, False)
    ]


def test_a_new_server_is_told_how_a_server_is_taught(config_file, command):
    config_file.write_text(tomlkit.dumps({"milter": MILTER}))
    printed = command("status")
    assert "train --mailboxes" in printed and "Add [spamd]" in printed and "read your good mail" not in printed
