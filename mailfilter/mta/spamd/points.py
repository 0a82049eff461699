"""A verdict in SpamAssassin's terms: points, names of tests, and a report. No I/O."""

import math
from collections.abc import Sequence

from mailfilter.judge import Reason, Verdict, logit
from mailfilter.mail.printable import printable
from mailfilter.mta.judging import Judged
from mailfilter.mta.spamd.wire import THRESHOLD
from mailfilter.spam.clues import Clue
from mailfilter.status.reasons import reasons
from mailfilter.status.wording import because

STEP = 0.1  # Points have one decimal.
FOR_REJECTION = 100.0


def points(judged: Judged, spam_threshold: float, is_refused: bool) -> float:
    """The log-odds, shifted to the threshold. Clients are often set to reject from 10 points, so spam stays under."""
    margin = judged.judgement.log_odds - logit(spam_threshold)
    if is_refused:
        return FOR_REJECTION
    if judged.tag.verdict is Verdict.SPAM:
        return THRESHOLD + (THRESHOLD - STEP) * math.tanh(max(margin, 0) / 20)
    return 0.0 if judged.judgement.reason.is_unscored else THRESHOLD + min(margin, -STEP)


def symbols(judged: Judged) -> bytes:
    words = [judged.tag.verdict, *([] if judged.tag.reason == Reason.SCORE else [judged.tag.reason])]
    return ",".join(f"MAILFILTER_{word.upper().replace('-', '_')}" for word in words).encode()


def report(judged: Judged, clues: Sequence[Clue]) -> bytes:
    """In ASCII, as Exim puts it into a header."""
    tag = judged.tag
    lines = [f"mailfilter: score={tag.score:.4f} verdict={tag.verdict} reason={tag.reason}"]
    is_judges_own = tag.reason == judged.judgement.reason
    lines += map(printable, reasons(judged.judgement) if is_judges_own else [because(tag.reason)])
    lines += [f"{weight:+6.1f} {printable(word)}" for word, weight in clues]
    return "".join(f"{line}\n" for line in lines).encode("ascii", "backslashreplace")
