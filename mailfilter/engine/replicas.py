"""The models and layers that one process has in memory, and how they follow their logs."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager

from mailfilter.judge.model import Layer, Model
from mailfilter.store import Store
from mailfilter.store.layer_names import is_layer, layer_name, model_in, split_name
from mailfilter.store.lessons.replica import Replica
from mailfilter.store.lessons.roster import SOMEBODY_LEFT, Roster

MAX_IDLE_MODELS = 8
MAX_LAYER_BYTES = 400 << 20  # Over one model: 1,000 users who all sort. More are read from the store when needed.


class Layers:
    """Those over one model. Following them is one query while none changes, however many there are."""

    def __init__(self, store: Store, model: str) -> None:
        self._lessons = store.lessons
        self._roster = Roster(store.database)
        self._model = model
        self._turn = self._roster.last_turn(model)
        self._following = threading.RLock()
        self._loaded: dict[str, Replica[Layer]] = {}  # The earliest first.
        self._existing: set[str] | None = None  # Known to a listener.

    def may_have(self, name: str) -> bool:
        return self._existing is None or name in self._existing

    def replica(self, name: str) -> Replica[Layer]:
        if replica := self._loaded.get(name):
            return replica
        with self._following:  # Or a change during the load could be missed.
            replica = self._loaded.setdefault(name, self._load(name))
            self._make_room()
            return replica

    def load_all(self) -> None:
        """As many as fit, those of the users who taught last."""
        with self._following:
            names, room = self._names(self._roster.changed(self._model)), MAX_LAYER_BYTES
            for name in reversed(names):
                room -= (replica := self._loaded.get(name) or self._load(name)).size
                if room < 0:
                    break
                self._loaded[name] = replica
            self._existing = set(names)

    def follow(self) -> None:
        with self._following:
            if not (changed := self._roster.changed(self._model, self._turn)):
                return
            names = self._names(changed)
            if SOMEBODY_LEFT in changed:  # They may even be back, with a log that starts anew.
                staying = set(self._names(self._roster.changed(self._model)))
                unchanged = staying.difference(names)
                self._loaded = {name: replica for name, replica in self._loaded.items() if name in unchanged}
                if self._existing is not None:
                    self._existing &= staying
            for name in names:
                if name in self._loaded or self._existing is not None:
                    self.replica(name).catch_up()
            if self._existing is not None:
                self._existing.update(names)
            self._make_room()
            self._turn = max(changed.values())

    def _names(self, turns: dict[str, int]) -> list[str]:
        addresses = sorted(turns.keys() - {SOMEBODY_LEFT}, key=turns.__getitem__)
        return [layer_name(self._model, address) for address in addresses]

    def _load(self, name: str) -> Replica[Layer]:
        replica = Replica(self._lessons, name, Layer)
        replica.catch_up()
        return replica

    def _make_room(self) -> None:
        excess = sum(replica.size for replica in self._loaded.values()) - MAX_LAYER_BYTES
        while excess > 0:
            excess -= self._loaded.pop(next(iter(self._loaded))).size


class Replicas:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._models: OrderedDict[str, Replica[Model]] = OrderedDict()
        self._layers: dict[str, Layers] = {}  # By model.
        self._pinned: set[str] = set()
        self._lock = threading.Lock()

    def model(self, name: str) -> Replica[Model]:
        with self._lock:
            if name in self._models:
                self._models.move_to_end(name)
            else:
                self._models[name] = Replica(self._store.lessons, name, Model)
                for idle in [each for each in self._models if each not in self._pinned][:-MAX_IDLE_MODELS]:
                    del self._models[idle]
            return self._models[name]

    def pin(self, model: str) -> None:
        self._pinned.add(model)

    def layers(self, model: str) -> Layers:
        return self._layers.get(model) or self._layers.setdefault(model, Layers(self._store, model))

    def of(self, name: str) -> Replica[Layer] | Replica[Model]:
        return self.layers(model_in(name)).replica(name) if is_layer(name) else self.model(name)

    @contextmanager
    def layer(self, name: str) -> Iterator[Layer | None]:
        """None for a model's own name, and for a user who is known to have no layer."""
        model, address = split_name(name)
        if not address or not (layers := self.layers(model)).may_have(name):
            yield None
        else:
            with layers.replica(name) as layer:
                yield layer

    def follows(self, name: str) -> bool:
        model, address = split_name(name)
        return model in (self._layers if address else self._models)

    def catch_up(self, name: str) -> None:
        model, address = split_name(name)
        if address:
            self.layers(model).follow()
        else:
            self.model(model).catch_up()

    def refresh(self) -> None:
        with self._lock:
            loaded = dict(self._models)
        for name, head in self._store.lessons.heads(list(loaded)).items():
            if head != loaded[name].position:
                loaded[name].catch_up()
        for layers in list(self._layers.values()):
            layers.follow()
