"""Naive Bayes and Fisher's method as the textbooks give them: any text, any number of labels, exact word counts."""

import heapq
import math
import re
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import repeat
from typing import TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

LOG_SMALLEST_BEST = math.log(1e-100)  # Leaves 200 orders of magnitude below the best score for the others.

_CJK = "\u3005\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U000323af"
_WORD = re.compile(rf"[^\W{_CJK}]{{3,}}")
_CJK_RUN = re.compile(f"[{_CJK}]+")


def tokenize(text: str) -> list[str]:
    """Lower-case words of 3 to 19 characters, then Chinese and Japanese as overlapping pairs of characters."""
    words = [word for word in _WORD.findall(text.lower()) if len(word) < 20]
    return words + [run[at : at + 2] for run in _CJK_RUN.findall(text) for at in range(len(run) - 1 or 1)]


class Classifier(ABC):
    """The counting and smoothing that both methods share."""

    def __init__(
        self,
        *,
        tokenizer: Callable[[str], Iterable[str]] = tokenize,
        bag_of_words: bool = False,
        stop_words: Iterable[str] = (),
        drop_commonest: int = 0,
        weight: float = 1.0,
        assumed: float = 0.5,
    ) -> None:
        if not 0 < weight < math.inf:
            raise ValueError(f"weight must be above 0, not {weight}")
        if not 0 < assumed < 1:
            raise ValueError(f"assumed must be between 0 and 1, not {assumed}")
        if drop_commonest < 0:
            raise ValueError(f"drop_commonest must be 0 or more, not {drop_commonest}")
        if isinstance(stop_words, str):
            raise TypeError("stop_words must be a collection of words, not one string")
        self._tokenizer = tokenizer
        self._bag_of_words = bag_of_words
        self._stop_words = frozenset(stop_words)
        self._drop_commonest = drop_commonest
        self._weight = weight
        self._assumed = assumed
        self._texts: Counter[str] = Counter()  # By label, as are the next two.
        self._lengths: Counter[str] = Counter()
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._totals: Counter[str] = Counter()  # By word.
        self._commonest: set[str] = set()

    def train(self, text: str, label: str) -> None:
        words = self._words(text)
        self._texts[label] += 1
        self._lengths[label] += len(words)
        self._counts[label].update(words)
        self._totals.update(words)
        if self._drop_commonest:
            # Counts only grow, so only this text's words can have joined the commonest.
            ranked = ((self._totals[word], word) for word in self._commonest.union(words))
            self._commonest = {word for _, word in heapq.nlargest(self._drop_commonest, ranked)}

    def scores(self, text: str) -> dict[str, float]:
        """Each label's score. Where a long text would take the best below 1e-100, all are scaled up alike."""
        logs = self.log_scores(text)
        shift = max(0.0, LOG_SMALLEST_BEST - max(logs.values(), default=0.0))
        return {label: math.exp(log + shift) for label, log in logs.items()}

    @abstractmethod
    def log_scores(self, text: str) -> dict[str, float]:
        """The natural logarithm of each label's score, never scaled."""

    @abstractmethod
    def classify(self, text: str, default: str | None = None) -> str | None:
        """The winning label, or `default` if none wins."""

    def top_words(self, label: str, count: int = 10) -> list[tuple[str, float]]:
        """The words that speak most for `label`, each with the log of its ratio to the likeliest other label."""
        if label not in self._texts:
            raise ValueError(f"nothing was trained as {label!r}; the labels are {list(self._texts)}")
        words = [word for word in self._counts[label] if word not in self._commonest]
        logs, row = self._log_probabilities(words), list(self._texts).index(label)
        leads = logs[row] - (np.delete(logs, row, axis=0).max(axis=0) if len(logs) > 1 else 0)
        best = heapq.nsmallest(count, zip((-leads).tolist(), words, strict=True))
        return [(word, -lag) for lag, word in best]

    def _words(self, text: str) -> list[str]:
        words = self._tokenizer(text)
        return [
            word for word in (words if self._bag_of_words else dict.fromkeys(words)) if word not in self._stop_words
        ]

    def _log_products(self, text: str) -> tuple[dict[str, float], int]:
        """For each label, the log of the product of the words' probabilities; and how many words there were."""
        words = Counter(word for word in self._words(text) if word not in self._commonest)
        sums = self._log_probabilities(words) @ np.fromiter(words.values(), float)
        return dict(zip(self._texts, sums.tolist(), strict=True)), words.total()

    def _log_probabilities(self, words: Collection[str]) -> Floats:
        """Smoothed; a row for each label and a column for each word."""
        counts = np.empty((len(self._texts), len(words)))
        for row, label in enumerate(self._texts):
            counts[row] = np.fromiter(map(self._counts[label].get, words, repeat(0)), float, len(words))
        sizes = np.fromiter((self._lengths if self._bag_of_words else self._texts).values(), float)
        seen = counts.sum(axis=0)
        probabilities = self._probabilities(counts / np.maximum(sizes, 1)[:, None])
        logs: Floats = np.log((seen * probabilities + self._weight * self._assumed) / (seen + self._weight))
        return logs

    @abstractmethod
    def _probabilities(self, likelihoods: Floats) -> Floats:
        """What this method smooths and multiplies, given P(word|label)."""


class Options(TypedDict, total=False):
    """The keywords of `Classifier`."""

    tokenizer: Callable[[str], Iterable[str]]
    bag_of_words: bool
    stop_words: Iterable[str]
    drop_commonest: int
    weight: float
    assumed: float


class NaiveBayes(Classifier):
    """A label's score is its prior times P(word|label) for each word."""

    def __init__(self, *, thresholds: Mapping[str, float] | None = None, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        self._thresholds = dict(thresholds or {})
        if not all(threshold >= 1 for threshold in self._thresholds.values()):
            raise ValueError(f"thresholds must be 1 or more, not {thresholds}")

    def log_scores(self, text: str) -> dict[str, float]:
        products, _ = self._log_products(text)
        texts = self._texts.total()
        return {label: product + math.log(self._texts[label] / texts) for label, product in products.items()}

    def classify(self, text: str, default: str | None = None) -> str | None:
        best, lead = _leader(self.log_scores(text))
        return best if best is not None and lead >= math.log(self._thresholds.get(best, 1)) else default

    def _probabilities(self, likelihoods: Floats) -> Floats:
        if not self._bag_of_words:
            return likelihoods
        # One word's share of all words is so far below `assumed` that smoothing would drown it. Its chance of
        # turning up in a text of average length is on the same scale as in a set of words.
        return 1 - (1 - likelihoods) ** (self._lengths.total() / max(self._texts.total(), 1))


class Fisher(Classifier):
    """A label's score is the chance that random probabilities would multiply to no more than its words' do."""

    def __init__(self, *, minimums: Mapping[str, float] | None = None, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        self._minimums = dict(minimums or {})
        if not all(0 <= minimum <= 1 for minimum in self._minimums.values()):
            raise ValueError(f"minimums must be from 0 to 1, not {minimums}")

    def log_scores(self, text: str) -> dict[str, float]:
        products, words = self._log_products(text)
        return {label: _log_chi_square_tail(-product, words) for label, product in products.items()}

    def classify(self, text: str, default: str | None = None) -> str | None:
        products, words = self._log_products(text)
        # Products rank the labels as scores do, and stay apart on long texts, where several scores round to 1.
        allowed = {
            label: product
            for label, product in products.items()
            if math.exp(_log_chi_square_tail(-product, words)) >= self._minimums.get(label, 0)
        }
        best, _ = _leader(allowed)
        return default if best is None else best

    def _probabilities(self, likelihoods: Floats) -> Floats:
        sums = likelihoods.sum(axis=0)
        return likelihoods / np.where(sums > 0, sums, 1)


def _leader(logs: Mapping[str, float]) -> tuple[str | None, float]:
    """The best label and its lead over the next. None if there is a tie, or no label."""
    first, second, *_ = *heapq.nlargest(2, logs.values()), -math.inf, -math.inf
    return (max(logs, key=logs.__getitem__), first - second) if first > second else (None, 0.0)


def _log_chi_square_tail(mean: float, k: int) -> float:
    """ln P(X > 2 * mean) with 2k degrees of freedom, which is the chance of a Poisson count below k."""
    if mean <= 0:
        return 0.0
    counts = np.arange(1, k + 50 + 10 * math.isqrt(k))  # Further terms are too small to matter.
    log_terms = np.concatenate(([0.0], np.cumsum(np.log(mean / counts)))) - mean
    if mean >= k:
        return float(np.logaddexp.reduce(log_terms[:k]))
    return math.log1p(-np.exp(log_terms[k:]).sum())  # Near 1, only the complement keeps its digits.
