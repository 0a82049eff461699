"""What it teaches that the user said nothing. Silence confirms a leaning, and never contradicts. No I/O."""

from mailfilter.judge import Judgement
from mailfilter.lesson import Label
from mailfilter.teach.user_actions import Act, Deed


def confirms(deed: Deed, judgement: Judgement) -> bool:
    """Whether a silent deed is a lesson. People open and archive spam, and delete good mail unread."""
    leans_to_spam = judgement.log_odds > 0 and not judgement.reason.is_unscored
    if deed.label is Label.HAM:
        return not leans_to_spam
    # Another filter's verdict is a leaning too. What looked good to us when it came is never offered as spam.
    return deed.act is Act.LEFT or (judgement.is_stranger and leans_to_spam)
