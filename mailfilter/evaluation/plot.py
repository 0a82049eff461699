"""ROC and learning curves. The only importer of matplotlib, which is optional."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from mailfilter.evaluation.measures import area_above_roc, sorted_scores
from mailfilter.evaluation.replay import Outcome
from mailfilter.lesson import Label

POINTS = 60
LINEAR_BELOW = 0.1  # Percent. Axes are logarithmic above this, and still show zero.


def draw(path: Path, curves: Mapping[str, Sequence[Outcome]], *, sorting: bool = False, title: str = "") -> None:
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    figure.suptitle(title, parse_math=False)
    left, right = figure.subplots(1, 2)
    for name, outcomes in curves.items():
        (_filing if sorting else _roc)(left, name, outcomes)
        (_folder_learning if sorting else _spam_learning)(right, name, outcomes)
    for axes in (left, right):
        axes.grid(alpha=0.3)
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    left.legend()
    figure.savefig(path, format=path.suffix[1:] or "png")


def _roc(axes: Axes, name: str, outcomes: Sequence[Outcome]) -> None:
    ham, spam = sorted_scores(outcomes, Label.HAM), sorted_scores(outcomes, Label.SPAM)
    cutoffs = np.append(np.union1d(ham, spam), np.inf)
    lost = 100 * (len(ham) - np.searchsorted(ham, cutoffs)) / max(len(ham), 1)
    missed = 100 * np.searchsorted(spam, cutoffs) / max(len(spam), 1)
    axes.plot(lost, missed, label=name)
    axes.set_xscale("symlog", linthresh=LINEAR_BELOW)
    axes.set_yscale("symlog", linthresh=LINEAR_BELOW)
    axes.set(title="ROC curve (lower is better)", xlabel="ham lost, %", ylabel="spam missed, %")
    axes.set(xlim=(0, 100), ylim=(0, 100))


def _spam_learning(axes: Axes, name: str, outcomes: Sequence[Outcome]) -> None:
    scores = np.array([outcome.answer.score for outcome in outcomes])
    is_spam = np.array([outcome.label == Label.SPAM for outcome in outcomes])
    ends = np.unique(np.linspace(1, len(outcomes), POINTS + 1).astype(int))[1:]
    areas = [area_above_roc(scores[:end][~is_spam[:end]], np.sort(scores[:end][is_spam[:end]])) for end in ends]
    axes.plot(ends, areas, label=name)
    axes.set_yscale("symlog", linthresh=LINEAR_BELOW)
    axes.set(title="Learning curve (lower is better)", xlabel="messages", ylabel="(1-ROCA)% so far", ylim=(0, 100))


def _filing(axes: Axes, name: str, outcomes: Sequence[Outcome]) -> None:
    surest_first = sorted(outcomes, key=lambda outcome: -outcome.answer.score)
    axes.plot(np.linspace(0, 100, len(outcomes) + 1)[1:], _right_so_far(surest_first), label=name)
    axes.set(title="Filing the surest mail first", xlabel="mail filed, %", ylabel="filed right, %")


def _folder_learning(axes: Axes, name: str, outcomes: Sequence[Outcome]) -> None:
    axes.plot(_right_so_far(outcomes), label=name)
    axes.set(title="Learning curve", xlabel="messages", ylabel="best guess right so far, %")


def _right_so_far(outcomes: Sequence[Outcome]) -> list[float]:
    right = np.cumsum([outcome.answer.decision == outcome.label for outcome in outcomes])
    return list(100 * right / np.arange(1, len(outcomes) + 1))
