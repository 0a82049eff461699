"""What needs attention in an account although its scans go on."""

from collections.abc import Callable

_FOLDER = "folder "


class Complaints:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._by_subject: dict[str, str] = {}

    def __str__(self) -> str:
        return "; ".join(self._by_subject.values())

    def set(self, subject: str, complaint: str = "") -> None:
        """An empty complaint withdraws the one before."""
        if not complaint:
            self._by_subject.pop(subject, None)
        elif self._by_subject.get(subject) != complaint:
            self._by_subject[subject] = complaint
            self._warn(complaint)

    def set_unreadable(self, name: str, why: str = "") -> None:
        self.set(_FOLDER + name, why and f"cannot read the folder {name!r}: {why}")

    @property
    def stop_work(self) -> bool:
        """Whether mail stays where it should not, or some of the user's moves go unseen."""
        return bool(self.unreadable or self._by_subject.keys() & {"moving", "tagging"})

    @property
    def unreadable(self) -> frozenset[str]:
        return frozenset(subject.removeprefix(_FOLDER) for subject in self._by_subject if subject.startswith(_FOLDER))
