"""The listening sockets. They outlive the services, so clients wait through a reload instead of being refused."""

import socket
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from mailfilter.config import LISTENERS, Config
from mailfilter.config.address import Address, parse_address
from mailfilter.mta.callers import mail_uids
from mailfilter.mta.sockets import admit_only, listening_on


class Port(NamedTuple):
    address: Address
    listening: socket.socket
    closer: ExitStack


class Ports:
    def __init__(self, passed: dict[str, socket.socket]) -> None:
        self._passed = passed  # By systemd, in place of the config's addresses.
        self._open: dict[str, Port] = {}

    def open(self, config: Config) -> dict[str, socket.socket]:
        """A socket for each section that listens. Those no longer wanted close first, as they may be in the way."""
        sections = {name: getattr(config, name) for name in LISTENERS if name not in self._passed}
        wanted = {name: parse_address(section.listen) for name, section in sections.items() if section}
        for name in [name for name, port in self._open.items() if port.address != wanted.get(name)]:
            self._open.pop(name).closer.close()
        for name, address in wanted.items():
            if name not in self._open:
                closer = ExitStack()
                self._open[name] = Port(address, closer.enter_context(listening_on(address, name)), closer)
            if address.path and name == "web":
                Path(address.path).chmod(0o666)  # For any proxy: the page asks for a token.
            elif address.path:
                admit_only(mail_uids(config.transit), Path(address.path))
        return self._passed | {name: port.listening for name, port in self._open.items()}

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].closer.close()
