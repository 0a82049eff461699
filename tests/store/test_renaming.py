from mailfilter.store.mailbox import rename_accounts
from mailfilter.store.mailbox.intents import pack_entry, unpack_entry
from mailfilter.store.mailbox.requests import MoveRequest, MoveRequests
from mailfilter.teach.door import record
from tests.mailbag import spam
from tests.records import decision, lesson


def test_swapped_names_take_along_history_lessons_and_waiting_moves(engine, store):
    entry = decision(1)
    store.history.record([entry, decision(2, "kept", account="work"), decision(3, account="other")])
    record(engine, [lesson(spam(1), teacher="home")])
    MoveRequests(store.database).ask([MoveRequest("home", entry.key, "INBOX", entry=pack_entry(entry))])
    rename_accounts(store.database, {"home": "work", "work": "home"})
    assert store.history.totals() == {"work": {"junked": 1}, "home": {"kept": 1}, "other": {"junked": 1}}
    assert store.lessons.find("default", [entry.key])[entry.key].teacher == "work"
    [(account, packed)] = store.database.query("SELECT account, entry FROM imap_requests")
    assert account == unpack_entry(packed).account == "work"
