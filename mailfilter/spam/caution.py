"""Among few spam, one that came through a list or a forwarder taints all mail that comes that way.

So until some hundreds are known, mail that was sent the way good mail is needs a wider margin to be junked.
"""

import math

import numpy as np

from mailfilter.spam.features import Values

WEIGHT = 6.0
FADING_SPAM = 200


def caution(envelope: Values, spam_lessons: int) -> float:
    """The further margin. `envelope` is the evidence of each feature of the headers and the route."""
    familiarity = -float(np.minimum(envelope, 0).sum())
    return WEIGHT * math.exp(-spam_lessons / FADING_SPAM) * familiarity
