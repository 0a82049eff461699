"""Mail that is merely kept must not pile up in the model of words."""

import random

import pytest
from mailfilter.spam.implicit_ham import PACE, START, Silence

from mailfilter.lesson import Change, Label, Lesson, Origin
from mailfilter.mail.extract import Extract


def changes(first, count, label=Label.HAM, origin=Origin.KEPT):
    return [Change(number, Lesson(Extract(str(number)), label, origin)) for number in range(first, first + count)]


def test_kept_mail_gives_a_start_and_then_keeps_pace_with_reports():
    silence = Silence()
    assert len(list(silence.admit(changes(0, 1000)))) == START
    assert len(list(silence.admit(changes(1000, 1000, origin=Origin.TRAINED)))) == 1000
    list(silence.admit(changes(2000, 10, Label.SPAM, Origin.REPORTED)))
    assert len(list(silence.admit(changes(3000, 1000)))) == 10 * PACE - START


@pytest.mark.parametrize("seed", range(5))
def test_only_what_was_admitted_is_taken_back_even_after_a_snapshot(seed):
    chance, silence, standing, admitted = random.Random(seed), Silence(), [], set()
    for number in range(1500):
        if standing and chance.random() < 0.3:
            change = standing.pop(chance.randrange(len(standing)))._replace(taken_back=True)
            assert bool(list(silence.admit([change]))) == (change.number in admitted)
        else:
            standing += changes(number, 1, origin=Origin.RESCUED if chance.random() < 0.005 else Origin.KEPT)
            admitted |= {change.number for change in silence.admit(standing[-1:])}
        silence = Silence(silence.state())
    assert {change.number for change in standing} - admitted
