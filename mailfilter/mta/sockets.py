"""Listening sockets, and who may connect to them."""

import asyncio
import errno
import logging
import os
import socket
import struct
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from ipaddress import IPv6Address, ip_address, ip_network
from pathlib import Path

from mailfilter.config.address import Address
from mailfilter.errors import ConfigError

BACKLOG = 1024

logger = logging.getLogger(__name__)


@contextmanager
def listening_on(address: Address, section: str) -> Iterator[socket.socket]:
    with ExitStack() as opened:
        try:
            listening = opened.enter_context(_unix_socket(Path(address.path)) if address.path else _tcp_socket(address))
        except OSError as error:
            raise ConfigError(
                f"{section}.listen: cannot listen on {address}: {error.strerror}; free it, or choose another address"
            ) from None
        yield listening


def _tcp_socket(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    return socket.create_server((address.host, address.port), family=family, backlog=BACKLOG)


@contextmanager
def _unix_socket(path: Path) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        if path.is_socket() and probe.connect_ex(str(path)) == errno.ECONNREFUSED:
            path.unlink()  # Left by a daemon that was killed.
    with socket.socket(socket.AF_UNIX) as listening:
        listening.bind(str(path))
        try:
            listening.listen(BACKLOG)
            yield listening
        finally:
            path.unlink(missing_ok=True)


def admit_only(uids: Collection[int], path: Path) -> None:
    """Let them connect to the socket, with its owner and its group. The entries are as in Linux's posix_acl_xattr.h."""
    owner, user, group, mask, other, read_write, no_id = 0x1, 0x2, 0x4, 0x10, 0x20, 6, 2**32 - 1
    entries = [(tag, read_write, no_id) for tag in (owner, group, mask)] + [(other, 0, no_id)]
    entries += [(user, read_write, uid) for uid in uids]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in sorted(entries))
    path.chmod(0o660)
    try:
        os.setxattr(path, "system.posix_acl_access", acl)
    except OSError as error:
        logger.warning("only the owner and the group of %s can connect, as it takes no ACL: %s", path, error.strerror)


def acknowledge(transport: asyncio.BaseTransport) -> None:
    """For data that gets no reply. The kernel would delay its ACK, and Postfix its next write, for 40 ms."""
    connection = transport.get_extra_info("socket")
    if connection and connection.family != socket.AF_UNIX and hasattr(socket, "TCP_QUICKACK"):
        with suppress(OSError):  # It has just been closed.
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


class Clients:
    """This machine, and the networks that the config names."""

    def __init__(self, networks: Sequence[str]) -> None:
        self._networks = [ip_network(network) for network in networks]

    def __contains__(self, host: str) -> bool:
        address = ip_address(host)
        if isinstance(address, IPv6Address):
            address = address.ipv4_mapped or address
        return address.is_loopback or any(address in network for network in self._networks)
