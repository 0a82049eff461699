"""The review lists, the sender lists, and what they need of the store."""

import time

from mailfilter.store.history.review import Review, ReviewList
from mailfilter.store.lessons.queries import lessons_by_key
from mailfilter.store.mailbox.messages import JUNK, Known, Messages, Place
from mailfilter.store.mailbox.requests import MoveRequest, MoveRequests
from mailfilter.store.mailbox.whereabouts import whereabouts_of
from mailfilter.store.searching import Search
from mailfilter.store.sender_lists import ListedSender, SenderLists
from mailfilter.teach.door import record
from tests.mailbag import spam
from tests.records import days_ago, decision, lesson, record_outcomes


def test_mail_is_listed_until_it_is_answered_and_again_after_undo(store):
    first, second, third = (decision(number, score=0.99 + number / 1e4) for number in (1, 2, 3))
    store.history.record([third, first, second])
    review, requests = Review(store.database, "home"), MoveRequests(store.database)

    def listed():
        keys = [entry.key for entry in review.entries(ReviewList.JUNKED, Search("promo"), 10)]
        assert review.count(ReviewList.JUNKED) == len(keys)
        return keys

    assert listed() == [first.key, second.key, third.key]
    requests.ask([MoveRequest("home", first.key, "INBOX", asked_at=time.time() + 1)])
    store.history.record([second._replace(action="rescued", reason="web")])
    assert (listed(), [each.key for each in requests.unfulfilled("", 0, 10)]) == ([third.key], [first.key])
    store.history.record(
        [second._replace(action="undone", reason="web"), third._replace(action="rescued", reason="moved")]
    )
    store.history.record([third._replace(action="undone", reason="web")])
    assert listed() == [second.key]
    assert [review.count(name) for name in ReviewList] == [1, 0, 0, 0]


def test_a_message_is_where_its_copy_was_last_seen(store):
    entry, messages = decision(1, at=days_ago(1)), Messages(store.database, "home")
    store.history.record([entry])
    messages.save([Known(entry.key, "stamp", JUNK, "filter", entry.at)])
    messages.place([Place("Spam", 7, entry.key)])
    assert whereabouts_of(store.database, "home", [entry.key])[entry.key].folder == "Spam"
    messages.mark_empty("Spam", messages.newest_uids("Spam", 10), due=0)
    assert whereabouts_of(store.database, "home", [entry.key])[entry.key].folder is None


def test_the_start_of_a_key_finds_decisions_and_lessons(store, engine):
    store.history.record([entry := decision(1)])
    record(engine, [lesson(spam(1))])
    assert store.history.by_key(entry.key[:6]) == [entry]
    assert [row[:2] for row in lessons_by_key(store.database, entry.key[:6])] == [("default", entry.key)]


def test_another_process_follows_each_change_to_the_sender_lists(engine, another_store):
    lists = SenderLists(another_store().database)
    for name, reason in [("block", "blocked"), ("allow", "allowed")]:
        lists.exchange([], [ListedSender("", "a@shop.example", name)])
        engine.refresh()
        assert engine.judge(spam(1, sender="a@shop.example")).reason == reason


def test_mistakes_and_scores_are_read_from_either_database(store):
    record_outcomes(store, 1, "kept", ("spam", "kept"), score=0.75)
    record_outcomes(store, 1, "junked", ("ham", "rescued"), score=0.995)
    record_outcomes(store, 1, "junked", ("spam", "reported"), score=1.0)
    review = Review(store.database, "home")
    assert {(each.origin, each.score) for each in review.mistakes(0)} == {("kept", 0.75), ("rescued", 0.995)}
    assert [review.scores(name, 0) for name in (ReviewList.UNSURE, ReviewList.JUNKED)] == [[0.75], [0.995]]
    assert review.count(ReviewList.UNSURE) == 0
