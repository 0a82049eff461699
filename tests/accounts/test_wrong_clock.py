"""The rest of what a wrong clock must not do is in tests/store/test_clock.py."""

import time

from tests.mailbag import spam


def test_the_digest_goes_on_after_a_fast_clock_is_put_right(site, monkeypatch):
    site.configure(digest=True)
    site.seed().run_once()
    before, real_time = len(site.user.messages("INBOX")), time.time
    for number, years in enumerate([3, 0], 1000):
        monkeypatch.setattr(time, "time", lambda years=years: real_time() + years * 365 * 86400)
        site.user.deliver(spam(number))
        site.run_once()
    assert len(site.user.messages("INBOX")) == before + 2
