"""Everything that is derived from one log of lessons.

The same changes in the same order give the same model, however they are cut into batches.
"""

import copy
from collections.abc import Sequence
from typing import Any

from mailfilter.lesson import Change, for_mail_at_large, for_senders
from mailfilter.senders import Experience
from mailfilter.sorter.sorter import Sorter
from mailfilter.spam.scoring import SpamModel

REVISION = 4  # Raise it when features or learning change: older snapshots are then rebuilt from their lessons.


class Layer:
    """All but the model of words. This much is small enough for each user of a shared model to have their own."""

    def __init__(self, state: dict[str, Any] | None = None) -> None:
        state = state or {}
        self.sorter = Sorter(state.get("sorter"))
        self.experience = Experience(state.get("experience"))

    def state(self) -> dict[str, Any]:
        """NumPy arrays and plain data, from which the constructor makes its equal."""
        return {"sorter": self.sorter.state(), "experience": self.experience.state()}

    def apply(self, changes: Sequence[Change]) -> None:
        self.sorter.apply([change for change in changes if change.lesson.folder is not None])
        self.experience.apply(for_senders(changes))


class Model(Layer):
    def __init__(self, state: dict[str, Any] | None = None) -> None:
        super().__init__(state)
        self.spam = SpamModel(state["spam"] if state else None)
        self._over: tuple[Layer, ...] = ()

    @property
    def layers(self) -> tuple[Layer, ...]:
        """What to consult, the user's own first."""
        return *self._over, self

    def under(self, layer: Layer) -> "Model":
        """The same model as one user has it, for judging."""
        view = copy.copy(self)
        view._over = (layer,)
        return view

    def state(self) -> dict[str, Any]:
        return {"spam": self.spam.state(), **super().state()}

    def apply(self, changes: Sequence[Change]) -> None:
        self.spam.apply(for_mail_at_large(changes))
        super().apply(changes)
