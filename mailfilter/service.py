"""What the daemon gives to each of the things that it runs, and what it expects of them."""

import asyncio
import socket
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

from mailfilter.config import Config
from mailfilter.engine import Engine
from mailfilter.store import Store


@dataclass(frozen=True)
class Context:
    config: Config
    config_path: Path
    state_dir: Path
    engine: Engine  # The daemon refreshes and maintains its models.
    dry_run: bool = False
    sockets: dict[str, socket.socket] = field(default_factory=dict)  # Listening, by section name.

    @property
    def store(self) -> Store:
        """For history and a transport's own state. Lessons go through the engine."""
        return self.engine.store


class Service(ABC):
    """A module offers these through `services(context) -> list[Service]`."""

    name: str

    async def start(self) -> None:  # noqa: B027
        """Bind sockets and load what is needed. Raises MailfilterError if the service cannot run."""

    @abstractmethod
    async def serve(self, stopping: asyncio.Event) -> None:
        """Work, recovering from faults, until `stopping` is set. Then finish what is in flight and return."""

    def is_stuck(self) -> bool:
        """Whether it has stopped making progress, so that only a restart can help. Backing off is not stuck."""
        return False
