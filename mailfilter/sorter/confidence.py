"""How far each signal can be trusted in this mailbox, and how sure a guess must be to be filed.

Before a lesson is learned, the sorter is tried on it. The latest trials fit a multinomial logit over the candidate
folders and "none of these". They also show which folders are guessed too boldly or too shyly, and how often guesses of
each confidence were right.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mailfilter.sorter.trails import Streaks, keep_latest
from mailfilter.sorter.views import Floats, Indexes

CANDIDATES = 8
MAX_TRIALS = 2000
REFIT_AFTER = 25  # Trials; fewer while the history is short.

# Each signal's weight in a mailbox with no history.
PRIOR = np.array([
    4.0, 1.2, 1.2, 0.6, 3.0,  # The square root of each view's score: word, subject, people, from, list.
    1.0, 1.0, 0.5,  # Naive Bayes, the telltale word, and the folder's name.
    2.0, 0.5, 3.5,  # The streaks of the thread, sender and list.
    2.5,  # None of these.
], np.float32)  # fmt: skip
PRIOR_STRENGTH = 20.0
FOLDER_DOUBT = 8.0  # Pulls a folder's own bias towards 0, as hard as 32 trials at even odds would.

ASSUMED_TRIALS = 200  # At any cutoff, this many more are taken to be right just as often as the cutoff says.
LATENESS = 1.3  # A trial knows all earlier mail, but users file theirs late, so real guesses go wrong more often.
# A young mailbox keeps meeting kinds of mail that no trial has shown: its bold guesses went wrong twice as often.
YOUTH_DOUBT = 1.2  # In log-odds, with no trials.
YOUTH_TRIALS = 200  # These halve it.

_TRIAL = np.dtype([
    ("signals", "<f2", (CANDIDATES + 1, len(PRIOR))), ("candidates", "u1"), ("right", "u1"),
    ("guessed", "<u2"), ("chance", "<f4"), ("confidence", "<f4"), ("wrong", "?"),
])  # fmt: skip
_NEVER = -50.0  # In log-odds.
_SURE = 1 - 1e-6


class Choice(NamedTuple):
    column: int
    chance: float  # By the signals alone.
    confidence: float  # With the folder's own record.


def signal_table(signals: Floats, columns: Indexes, streaks: Streaks) -> Floats:
    """A row for each candidate and a last one for "none of these". The columns are those of PRIOR."""
    table = np.zeros((len(PRIOR), CANDIDATES + 1), np.float32)
    table[: len(signals), : len(columns)] = signals
    candidates = columns.tolist()
    for row, (column, length, _) in enumerate(streaks, len(signals)):
        if column in candidates:
            table[row, candidates.index(column)] = math.log1p(length)
    table[-1, -1] = 1
    return table.T


class Calibration:
    def __init__(self, state: dict[str, Any] | None = None) -> None:
        state = state or {}
        self._weights: Floats = state.get("weights", PRIOR)
        self._biases: dict[int, float] = state.get("biases", {})
        self._trials: dict[int, bytes] = state.get("trials", {})  # By lesson, oldest first.
        self._unfitted: int = state.get("unfitted", 0)

    def state(self) -> dict[str, Any]:
        return {"weights": self._weights, "biases": self._biases, "trials": self._trials, "unfitted": self._unfitted}

    def choose(self, table: Floats, columns: Indexes) -> Choice:
        *odds, none = (table @ self._weights).tolist()
        odds = odds[: len(columns)]
        best = max(odds)
        column = int(columns[odds.index(best)])
        chance = min(_SURE, 1 / sum([math.exp(min(each - best, -_NEVER)) for each in [*odds, none]]))
        return Choice(column, chance, chance / (chance + (1 - chance) * math.exp(-self._biases.get(column, 0))))

    def record(self, number: int, table: Floats, columns: Indexes, choice: Choice, truth: int) -> None:
        right = columns.tolist().index(truth) if truth in columns else CANDIDATES
        trial = table, len(columns), right, *choice, choice.column != truth
        keep_latest(self._trials, number, np.array(trial, _TRIAL).tobytes(), MAX_TRIALS)
        self._changed()

    def withdraw(self, number: int) -> None:
        was_latest = number == next(reversed(self._trials), None)
        if self._trials.pop(number, None):
            self._changed(refit=was_latest)  # An undo then shows at once, and a bulk of them stays cheap.

    def drop(self, column: int) -> None:
        """Its folder is gone, and what was wrongly guessed for it says nothing about the others."""
        guessed = self._history()["guessed"].tolist()
        for number in [number for number, guess in zip(self._trials, guessed, strict=True) if guess == column]:
            del self._trials[number]
        self._biases.pop(column, None)

    def cutoff(self, precision: float, is_target: NDArray[np.bool_]) -> float:
        """The lowest confidence from which filing into these columns would have been right that often."""
        trials = self._history()
        filed = is_target.take(trials["guessed"])
        allowed = 1 - precision
        risks = np.geomspace(0.5, allowed / 100, 200)
        tried = _at_least(trials["confidence"][filed], 1 - risks)
        wrong = _at_least(trials["confidence"][filed & trials["wrong"]], 1 - risks)
        safe = LATENESS * wrong + ASSUMED_TRIALS * risks <= allowed * (tried + ASSUMED_TRIALS)
        doubt = math.exp(YOUTH_DOUBT / (1 + len(trials) / YOUTH_TRIALS))
        return float(1 - risks[safe][0] / doubt) if safe.any() else math.inf

    def _history(self) -> NDArray[np.void]:
        return np.frombuffer(b"".join(self._trials.values()), _TRIAL)

    def _changed(self, *, refit: bool = False) -> None:
        self._unfitted += 1
        if refit or self._unfitted >= min(REFIT_AFTER, len(self._trials) // 10):
            self._unfitted = 0
            trials = self._history()
            self._weights = _refitted(self._weights, trials)
            self._biases = _biases(trials)


def _refitted(weights: Floats, trials: NDArray[np.void]) -> Floats:
    """One damped Newton step is enough, since the trials have hardly changed since the last."""
    tables = trials["signals"].astype(np.float32)
    rows = tables.reshape(-1, len(PRIOR))
    odds = (rows @ weights).reshape(-1, CANDIDATES + 1)
    odds[:, :-1][np.arange(CANDIDATES) >= trials["candidates"][:, None]] = _NEVER
    chances = np.exp(odds - odds.max(1, keepdims=True))
    chances /= chances.sum(1, keepdims=True)
    expected = (chances[:, None, :] @ tables)[:, 0]
    slope = (tables[np.arange(len(trials)), trials["right"]] - expected).sum(0) - PRIOR_STRENGTH * (weights - PRIOR)
    curve = (rows * chances.reshape(-1, 1)).T @ rows - expected.T @ expected + PRIOR_STRENGTH * np.eye(len(PRIOR))
    step = np.linalg.solve(curve, slope)
    refitted: Floats = (weights + step / max(1, np.abs(step).max())).astype(np.float32)
    return refitted


def _biases(trials: NDArray[np.void]) -> dict[int, float]:
    """By column, in log-odds: how much better its likely guesses turned out than their chances said."""
    likely = trials["chance"] > 0.5
    guessed, chance, wrong = trials["guessed"][likely], trials["chance"][likely], trials["wrong"][likely]
    surprise = np.bincount(guessed, ~wrong - chance)
    biases = surprise / (np.bincount(guessed, chance * (1 - chance)) + FOLDER_DOUBT)
    return dict(enumerate(np.clip(biases, _NEVER, -_NEVER).tolist()))


def _at_least(values: Floats, bounds: NDArray[np.floating[Any]]) -> Indexes:
    """How many of the values reach each bound."""
    reaching: Indexes = len(values) - np.sort(values).searchsorted(bounds)
    return reaching
