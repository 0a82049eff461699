import random

import pytest

from mailfilter.lesson import INBOX, Change, Label, Lesson, Origin
from mailfilter.mail.extract import Extract, extract
from mailfilter.sorter import confidence as calibration
from mailfilter.sorter import sorter as sorting
from mailfilter.sorter import trails
from mailfilter.sorter.sorter import Sorter
from mailfilter.store.packing import pack_state, unpack_state
from tests.mailbag import compose, ham

TOPICS = {
    "Receipts": "order shipped total charged card invoice receipt payment delivery parcel refund basket",
    "Garden": "seeds compost hedge roses spade frost bulbs pruning lawn shed beans trellis",
    "Travel": "flight booking hotel gate boarding seat luggage departure itinerary passport terminal airline",
    "Счета": "счёт оплата квитанция платёж банк сумма перевод выписка карта баланс комиссия тариф",
    "旅行": "航班预订 酒店确认 登机时间 行李托运 护照签证 出发大厅 座位号码 行程安排 机场接送 退票改签",
}


def mail(topic, number, sender=None, **headers):
    chance, words = random.Random(number), TOPICS[topic].split()
    sender = sender or f"desk{number % 2}@site{list(TOPICS).index(topic)}.example"
    subject, body = " ".join(chance.sample(words, 3)), f"Hello, this is about the {' '.join(chance.sample(words, 7))}"
    return extract(compose(subject, body, sender, number=number, **headers))


class Mailbox:
    def __init__(self, rounds=0, topics=("Receipts", "Garden")):
        self.sorter = Sorter()
        self.log = []
        for number in range(rounds):
            self.file(extract(ham(number)), INBOX)
            for topic in topics:
                self.file(mail(topic, number), topic)

    def file(self, message, folder, origin=Origin.KEPT):
        return self.apply(Change(len(self.log) + 1, Lesson(message, Label.HAM, origin, folder)))

    def take_back(self, change):
        self.apply(change._replace(taken_back=True))

    def apply(self, change):
        self.log.append(change)
        self.sorter.apply([change])
        return change

    def filed(self, message, precision=0.95, among=None):
        guess = self.sorter.guess(message, precision, among)
        return guess.folder if guess.is_sure else None


def test_with_no_folders_there_is_no_guess_and_nothing_to_save():
    sorter = Sorter()
    sorter.apply([Change(1, Lesson(extract(ham(1)), Label.HAM))])
    assert sorter.guess(mail("Garden", 1), 0.95) is None
    assert sorter.clues(mail("Garden", 1), "Garden") == []
    assert sorter.state() == {}


def test_it_files_what_it_knows_and_leaves_the_rest():
    box = Mailbox(25)
    assert box.sorter.lessons == {INBOX: 25, "Receipts": 25, "Garden": 25}
    for number in range(100, 110):
        assert box.filed(mail("Receipts", number)) == "Receipts"
        assert box.filed(mail("Garden", number)) == "Garden"
        assert box.filed(mail("Travel", number)) is None
        assert box.filed(extract(ham(number))) is None


@pytest.mark.parametrize("rounds", [0, 5, 60])
@pytest.mark.parametrize("topic", ["Travel", "Счета", "旅行"])
def test_a_new_folder_works_after_five_messages_but_not_after_one(rounds, topic):
    box = Mailbox(rounds)
    box.file(mail(topic, 0, "desk@new.example"), topic)
    assert box.filed(mail(topic, 100, "desk@new.example")) is None
    for number in range(1, 5):
        box.file(mail(topic, number, "desk@new.example"), topic)
    assert {box.filed(mail(topic, number, "desk@new.example")) for number in range(100, 110)} == {topic}


def test_words_alone_tell_folders_apart_in_any_script():
    box = Mailbox()
    for number in range(10):
        for topic in TOPICS:
            box.file(mail(topic, number, "one@example.org"), topic)
    for topic in TOPICS:
        assert box.sorter.guess(mail(topic, 100, "one@example.org"), 0.95).folder == topic


def test_a_list_is_known_whoever_writes_to_it():
    def post(number):
        return extract(ham(number, sender=f"m{number}@host{number}.example", list_id=f"No. {number} <talk.example>"))

    box = Mailbox(20)
    for number in range(100, 105):
        box.file(post(number), "Lists/Talk")
    assert box.filed(post(200)) == "Lists/Talk"


def test_a_reply_follows_its_thread():
    box = Mailbox(20)
    box.file(extract(compose("Re: Hm", "Yes", "a@one.example", references="<mine@example.org>")), "Garden")
    reply = extract(compose("Other", "No", "b@two.example", references="<mine@example.org> <unseen@two.example>"))
    assert box.sorter.guess(reply, 0.95).folder == "Garden"
    assert box.sorter.clues(reply, "Garden")[0][0] == "thread: its latest mail went here"


def test_a_mistake_that_was_put_right_is_not_made_again():
    box = Mailbox(80)
    assert box.filed(mail("Receipts", 100)) == "Receipts"
    box.file(mail("Receipts", 100), INBOX)
    assert box.filed(mail("Receipts", 102)) is None
    assert box.filed(mail("Receipts", 103)) == "Receipts"  # From another sender.


def tools(number, **headers):
    body = f"Hello, order {number} has shipped: secateurs, twine and gloves for the allotment. Total charged to card."
    return extract(compose("Your allotment order", body, "desk0@site0.example", number=number, **headers))


def test_one_drag_settles_near_copies_and_replies_until_it_is_taken_back():
    box = Mailbox(40)
    assert box.filed(tools(100)) == "Receipts"
    drag = box.file(tools(100, message_id="<tools@site0.example>"), "Garden", Origin.FILED)
    reply = extract(compose("Thanks", "Got it", "friend@example.net", in_reply_to="<tools@site0.example>"))
    assert (box.filed(tools(101)), box.filed(reply)) == ("Garden", "Garden")
    assert box.sorter.clues(tools(101), "Garden")[0][0] == "you moved mail like this here"
    assert box.filed(tools(101), among={"Receipts"}) is None
    assert box.filed(mail("Receipts", 102)) != "Garden"
    box.take_back(drag)
    assert (box.filed(tools(101)), box.filed(reply)) == ("Receipts", None)


def test_drags_that_contradict_each_other_stop_settling_anything():
    box = Mailbox(20)
    for number, folder in enumerate(["Garden", "Receipts", INBOX, "Garden"], 100):
        box.file(tools(number), folder, Origin.FILED)
    assert box.filed(tools(200)) is None


def letter(number, sender="post@news.example", **headers):
    """No two are alike."""
    words = [f"{random.Random(number * 50 + place).getrandbits(24):06x}" for place in range(20)]
    return extract(compose(words[0], " ".join(words), sender, number=number, **headers))


BULK = {"list_unsubscribe": "<https://news.example/off>"}


@pytest.mark.parametrize(
    ("earlier", "headers", "drags"),
    [(None, {}, 1), (None, BULK, 1), (INBOX, BULK, 1), (INBOX, {}, 3), ("Receipts", BULK, 3), ("Receipts", {}, 3)],
)
def test_a_senders_mail_follows_one_drag_or_three_if_it_used_to_go_elsewhere(earlier, headers, drags):
    box = Mailbox(20)
    for number in range(200, 230) if earlier else ():
        box.file(letter(number, **headers), earlier)
    for number in range(drags):
        assert box.filed(letter(100, **headers)) != "News"
        last = box.file(letter(number, **headers), "News", Origin.FILED)
    box.file(letter(50, **headers), INBOX if earlier else "News")  # An older one has lain there long enough.
    assert {box.filed(letter(number, **headers)) for number in range(100, 110)} == {"News"}
    assert box.filed(letter(100, "other@elsewhere.example", **headers)) is None
    box.take_back(last)
    assert box.filed(letter(100, **headers)) != "News"


def test_a_drag_back_stops_that_sender_alone():
    box = Mailbox(20)
    for number, sender in enumerate(["a@one.example", "b@two.example"]):
        box.file(letter(number, sender, **BULK), "News", Origin.FILED)
    box.file(letter(2, "a@one.example", **BULK), INBOX, Origin.FILED)
    assert [box.filed(letter(3, sender, **BULK)) for sender in ("a@one.example", "b@two.example")] == [None, "News"]


def test_a_user_who_does_not_file_by_sender_is_not_taken_to():
    box = Mailbox(20)
    box.file(letter(0, "ann@one.example"), "Garden", Origin.FILED)
    box.file(letter(1, "ann@one.example"), "Receipts", Origin.FILED)
    box.file(letter(2, "bob@two.example"), "Garden", Origin.FILED)
    assert box.filed(letter(3, "bob@two.example")) is None


def test_the_name_of_a_folder_speaks_for_it():
    box = Mailbox()
    for number, folder in enumerate(["Clubs/Choir", "Clubs/Chess"] * 3):
        box.file(letter(number), folder)
    for name in ("Choir", "Chess"):
        message = extract(compose("Tonight", f"No {name.lower()} this week", "new@example.net"))
        assert box.sorter.guess(message, 0.95).folder == f"Clubs/{name}"
        assert box.sorter.clues(message, f"Clubs/{name}")[0][0] == "it uses the folder's name"


def test_mail_of_a_folder_that_is_no_target_does_not_go_to_the_runner_up():
    guess = Mailbox(25).sorter.guess(mail("Garden", 100), 0.95, among={"Receipts"})
    assert (guess.folder, guess.is_sure) == ("Garden", False)


def test_having_seen_only_one_folder_it_files_no_stranger_there():
    box = Mailbox()
    for number in range(100):
        box.file(extract(ham(number)), "Work")
    assert box.filed(extract(ham(200))) == "Work"
    assert box.filed(extract(ham(200, sender="stranger@example.org"))) is None


def test_folders_may_be_taught_one_after_another():
    box = Mailbox()
    for topic in TOPICS:
        for number in range(40):
            box.file(mail(topic, number), topic)
    assert [box.filed(mail(topic, 100)) for topic in TOPICS] == list(TOPICS)


@pytest.mark.parametrize("precision", [0.8, 0.95])
def test_the_precision_holds_for_a_user_who_files_some_mail_by_whim(precision):
    chance, box, outcomes = random.Random(1), Mailbox(), []
    for number in range(900):
        topic = chance.choice(["Receipts", "Garden", "Travel"])
        folder = INBOX if topic == "Travel" and chance.random() < 0.4 else topic
        message = mail(topic, number)
        if number >= 100 and (filed := box.filed(message, precision)):
            outcomes.append(filed == folder)
        box.file(message, folder)
    assert len(outcomes) > 450
    assert sum(outcomes) / len(outcomes) >= precision


def test_clues_are_the_messages_own_words_strongest_first():
    message = extract(compose("Счёт", "Квитанция об оплате: seeds", "desk0@site3.example"))
    clues = Mailbox(10, ["Счета", "Garden"]).sorter.clues(message, "Счета")
    weights = dict(clues)
    assert min(weights["квитанция"], weights["subject: счёт"], weights["from: desk0@site3.example"]) > 0
    assert weights.get("seeds", 0) <= 0
    assert clues == sorted(clues, key=lambda clue: -abs(clue[1]))


@pytest.mark.parametrize("message", [Extract("empty"), Extract("odd", "@", "\0 … ", {"list-id": "<>", "to": ","}, "—")])
def test_a_message_with_nothing_to_read(message):
    box = Mailbox(10)
    assert box.filed(message) is None
    box.take_back(box.file(message, "Garden"))
    assert box.filed(mail("Garden", 100)) == "Garden"


def test_moving_one_message_to_and_fro_leaves_no_drift():
    box, probe = Mailbox(20), mail("Garden", 100, "new@example.net")
    clues, guess = box.sorter.clues(probe, "Garden"), box.sorter.guess(probe, 0.95)
    for folder in ["Receipts", "Garden", "Elsewhere"] * 33:
        box.take_back(box.file(probe, folder, Origin.FILED))
    assert box.sorter.clues(probe, "Garden") == clues
    assert box.sorter.guess(probe, 0.95).confidence == pytest.approx(guess.confidence, abs=0.01)


def test_taking_everything_back_leaves_nothing():
    box = Mailbox(15)
    for change in random.Random(1).sample(box.log, len(box.log)):
        box.take_back(change)
    assert box.sorter.state() == {}


def test_a_renamed_folder_goes_on_working():
    box = Mailbox(30)
    moved = [change for change in box.log if change.lesson.folder == "Garden"]
    for change in moved:
        box.take_back(change)
    for change in moved:
        box.file(change.lesson.extract, "Allotment")
    assert "Garden" not in box.sorter.state()["folders"]
    assert [box.filed(mail(topic, 100)) for topic in ("Garden", "Receipts")] == ["Allotment", "Receipts"]


def test_old_lessons_age_out_without_undoing_what_newer_ones_rest_on(monkeypatch):
    monkeypatch.setattr(sorting, "SETTLED", 30)
    box = Mailbox(40)
    for change in box.log[:90]:
        box.take_back(change)
    assert box.sorter.lessons["Garden"] == 10
    assert box.filed(mail("Garden", 100)) == "Garden"


@pytest.mark.parametrize("seed", range(3))
def test_batches_and_snapshots_make_no_difference_and_the_state_is_bounded(seed, monkeypatch):
    limits = (sorting, "MAX_FOLDERS", 3), (sorting, "RECENT", 40), (calibration, "MAX_TRIALS", 30)
    for limit in (*limits, (trails, "MAX_TRAILS", 50)):
        monkeypatch.setattr(*limit)
    chance, box, standing = random.Random(seed), Mailbox(), []
    while len(box.log) < 300:
        topic, origin = chance.choice(list(TOPICS)), chance.choice([Origin.KEPT, Origin.FILED])
        standing += [box.file(mail(topic, len(box.log)), topic, origin) for _ in range(chance.choice([1, 1, 1, 14]))]
        for change in [each for each in standing if each.lesson.folder == topic][: chance.choice([0, 0, 1, 99])]:
            standing.remove(change)
            box.take_back(change)

    copy, done = Sorter(), 0
    while done < len(box.log):
        batch = box.log[done : done + chance.randint(1, 60)]
        copy.apply(batch)
        copy, done = Sorter(unpack_state(pack_state(copy.state()))), done + len(batch)
    state = copy.state()
    assert pack_state(state) == pack_state(box.sorter.state())
    assert sum(copy.lessons.values()) == len(standing)
    assert len(copy.lessons.keys() - {INBOX}) <= 3
    assert len(state["moves"]) <= 40
    assert len(state["calibration"]["trials"]) <= 30
    assert len(state["trails"]) <= 50
