import random

import pytest

from mailfilter.lesson import Change, Label, Lesson, Origin
from mailfilter.mail.extract import Extract, extract
from mailfilter.spam.bar import AT_BAR, Age, log_odds
from mailfilter.spam.clues import spam_clues
from mailfilter.spam.holdout import OLDEST_KEPT, SIZES
from mailfilter.spam.scoring import SpamModel
from mailfilter.store.packing import pack_state, unpack_state
from tests.mailbag import SPAM_SENTENCES, ham, spam

HAM = [extract(ham(number)) for number in range(420)]
SPAM = [extract(spam(number)) for number in range(120)]
NEW_HAM, NEW_SPAM = HAM[400:], SPAM[100:]


def changes_for(good, bad, *others):
    lessons = [*(Lesson(each, Label.HAM) for each in good), *(Lesson(each, Label.SPAM) for each in bad), *others]
    return [Change(number, lesson) for number, lesson in enumerate(sorted(lessons, key=lambda each: each.extract.key))]


def taught(*lessons):
    model = SpamModel()
    model.apply(changes_for(*lessons))
    return model


def junked(model, extracts):
    return sum(score.log_odds >= AT_BAR for score in model.scores(extracts))


def pushy_shop(number):
    """Good mail that reads half like spam, from a shop of its own."""
    chance = random.Random(number)
    own_words = " ".join(f"{chance.getrandbits(24):x}" for _ in range(20))
    text = "\n".join([own_words, *chance.sample(SPAM_SENTENCES, 2)])
    return extract(spam(5000 + number, body=text, subject=f"Shop{number}", sender=f"news@shop{number}.example"))


def test_five_spam_are_enough_beside_much_good_mail():
    model = taught(HAM[:400], SPAM[:5])
    assert (junked(model, NEW_HAM), junked(model, NEW_SPAM)) == (0, len(NEW_SPAM))


def test_spam_that_is_taught_after_all_the_good_mail_is_tested_on_it():
    model = taught(HAM[:400], [])
    model.apply([Change(1000 + number, Lesson(each, Label.SPAM)) for number, each in enumerate(SPAM[:8])])
    assert model.self_test[2:] == (1, 0, 8, 8)


def test_mail_that_is_like_nothing_known_is_not_junked():
    strange = [Extract("empty"), Extract("finnish", "aino@posti.example", "Hyvää huomenta", text="Nähdään torstaina")]
    assert junked(taught(HAM[:400], SPAM[:100]), strange) == 0


def test_good_senders_who_look_like_spam_make_room_for_the_next():
    shops, new_shops = [pushy_shop(number) for number in range(6)], [pushy_shop(number) for number in range(10, 30)]
    bold, wary = taught(HAM[:400], SPAM[:25]), taught(HAM[:400] + shops, SPAM[:25])
    assert wary.self_test.bar >= bold.self_test.bar
    assert junked(wary, new_shops) < junked(bold, new_shops) / 2
    assert junked(wary, NEW_SPAM) >= 0.75 * len(NEW_SPAM)


def from_sites(make, label, numbers, origin=Origin.TRAINED):
    return [Change(n, Lesson(extract(make(n, sender=f"a@site{n}.example")), label, origin)) for n in numbers]


def test_mail_that_was_merely_left_alone_cannot_crowd_out_the_hard_cases():
    model = taught(HAM[:40] + [pushy_shop(number) for number in range(6)], SPAM[:25])
    model.apply(from_sites(ham, Label.HAM, range(1000, 1300), Origin.KEPT))
    assert model.self_test.ham == 7 + SIZES["left alone"]


def test_a_few_spam_that_are_taught_as_good_mail_lift_the_bar_only_a_little():
    misplaced = [each.lesson.extract for each in from_sites(spam, Label.SPAM, range(200, 206))]
    assert taught(HAM[:400], SPAM[:100]).self_test.bar < taught(HAM[:400] + misplaced, SPAM[:100]).self_test.bar < 1


def test_a_flood_that_is_taken_back_leaves_spam_to_test_on():
    model = taught(HAM[:100], [])
    model.apply(from_sites(spam, Label.SPAM, range(200, 230)))
    flood = from_sites(spam, Label.SPAM, range(1000, 1150))
    model.apply([*flood, *(change._replace(taken_back=True) for change in flood)])
    assert model.self_test.spam >= OLDEST_KEPT


@pytest.mark.parametrize("spam_lessons", [100, 500, 5000])
def test_much_spam_does_not_overrule_the_test_of_a_little_good_mail(spam_lessons):
    assert Age(30, spam_lessons).bar([0.6] * 4) > 1.5


def test_the_bar_follows_the_hardest_good_senders_and_falls_as_good_mail_grows():
    assert Age(500, 50).bar([0.5] * 4) > Age(500, 50).bar([0.5, -1, -1, -1, -1]) > 0
    assert Age(50, 50).bar([0]) > Age(500, 50).bar([0])


def test_mail_that_was_sent_as_good_mail_is_has_a_higher_bar_until_much_spam_is_known():
    assert Age(1500, 25).caution(0.2) > 1
    assert Age(1500, 1500).caution(0.2) < 0.01


@pytest.mark.parametrize("seed", range(5))
def test_log_odds_keep_the_order_and_the_sides(seed):
    chance = random.Random(seed)
    age = Age(chance.randint(20, 5000), chance.randint(5, 500))
    bar, margins = age.bar([chance.uniform(-3, 3)]), sorted(chance.uniform(-3, 3) for _ in range(100))
    found = [log_odds(margin, bar, age.slope) for margin in margins]
    assert found == sorted(found)
    assert [(each > 0, each >= AT_BAR) for each in found] == [(each > 0, each >= bar) for each in margins]


@pytest.mark.parametrize("mail", [NEW_HAM[0], NEW_SPAM[0], pushy_shop(1)])
def test_the_clues_add_up_to_the_calibrated_score(mail):
    model = taught(HAM[:30], SPAM[:10])
    [score] = model.scores([mail])
    assert sum(weight for _, weight in spam_clues(model, mail)) == pytest.approx(score.log_odds, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_nodes_agree_however_they_batch_judge_and_restore(seed):
    chance = random.Random(seed)
    changes = changes_for(HAM[:200], SPAM[:30], *(Lesson(pushy_shop(number), Label.HAM) for number in range(4)))
    for change in chance.sample(changes, 30):
        changes.insert(chance.randint(changes.index(change) + 1, len(changes)), change._replace(taken_back=True))
    whole, pieces = SpamModel(), SpamModel()
    whole.apply(changes)
    while changes:
        count = chance.randint(1, 40)
        pieces.apply(changes[:count])
        changes = changes[count:]
        if chance.random() < 0.4:
            pieces = SpamModel(unpack_state(pack_state(pieces.state())))
        elif chance.random() < 0.5:
            pieces.scores(NEW_SPAM[:1])
    assert pack_state(pieces.state()) == pack_state(whole.state())
    assert pieces.scores(NEW_HAM + NEW_SPAM) == whole.scores(NEW_HAM + NEW_SPAM)


def test_nodes_agree_on_a_full_sample_when_a_hard_lesson_is_soon_taken_back():
    start = [*from_sites(ham, Label.HAM, range(1000, 1000 + SIZES["ham"])), *from_sites(spam, Label.SPAM, range(20))]
    hard = Change(5000, Lesson(extract(spam(5000, sender="news@shop.example")), Label.HAM))
    together, apart = SpamModel(), SpamModel()
    together.apply([*start, hard, hard._replace(taken_back=True)])
    apart.apply([*start, hard])
    apart.scores(NEW_SPAM[:1])
    apart.apply([hard._replace(taken_back=True)])
    assert pack_state(together.state()) == pack_state(apart.state())


def test_a_lesson_that_is_taken_back_leaves_no_text_in_the_state():
    secret = Lesson(extract(ham(999, sender="kit@far.example", body="The safe opens with 4711.")), Label.HAM)
    model = taught(HAM[:20], SPAM[:5])
    model.apply([Change(99, secret)])
    assert "4711" in repr(model.state()["holdout"])
    model.apply([Change(99, secret, taken_back=True)])
    assert "4711" not in repr(model.state()["holdout"])
