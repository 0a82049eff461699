from types import SimpleNamespace

import pytest

from mailfilter import backoff


def test_pauses_double_up_to_the_longest_and_start_again_after_a_long_run(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(backoff, "time", clock)
    pauses = backoff.Backoff(1, 8)
    for worked, expected in [(0, 1), (0, 2), (7, 4), (0, 8), (0, 8), (9, 1), (0, 2)]:
        clock.now += worked
        pause = pauses.next_pause()
        assert pause == pytest.approx(1.1 * expected, abs=0.1 * expected)
        clock.now += pause
