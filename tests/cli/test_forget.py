"""`forget` erases a message wherever it waits to be learned."""

from mailfilter.mail.extract import extract
from mailfilter.store.layer_names import layer_name
from mailfilter.teach.door import record
from tests.mailbag import ham
from tests.records import lesson


def test_a_users_doubted_report_and_another_accounts_copy_go_too(command, trained, tmp_path):
    origins = {layer_name("default", "ann@example.org"): "doubted-reported", "work": "pooled-borrowed"}
    for log, origin in origins.items():
        record(trained, [lesson(ham(number), "spam", origin) for number in (1000, 1001)], log)
    (tmp_path / "one.eml").write_bytes(ham(1000))
    command("forget", tmp_path / "one.eml")
    for log in origins:
        assert [each.key for _, each in trained.store.lessons.page(log)] == [extract(ham(1001)).key]
