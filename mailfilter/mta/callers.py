"""Which account on this machine is calling, by the kernel's word, and for whom it may teach."""

import pwd
import socket
import struct
import sys
from contextlib import suppress
from ipaddress import ip_address
from os import geteuid
from pathlib import Path

from mailfilter.config.listeners import TransitSettings

USUAL_MAIL_USERS = ("postfix", "vmail", "mail", "dovecot", "Debian-exim", "exim", "amavis", "debian-spamd", "smmsp")
UNKNOWN = -1


def mail_uids(settings: TransitSettings) -> set[int]:
    """The accounts that handle everybody's mail."""
    uids = {0, geteuid()}
    for user in (*USUAL_MAIL_USERS, *settings.mail_users):
        with suppress(KeyError):
            uids.add(user if isinstance(user, int) else pwd.getpwnam(user).pw_uid)
    return uids


def why_refused(uid: int | None, user: str, settings: TransitSettings) -> str:
    """Empty if that account may teach for `user`. Only machines that are among `clients` call without an account."""
    if uid is None or uid in mail_uids(settings):
        return ""
    login = f"user id {uid}"
    with suppress(KeyError):
        login = pwd.getpwuid(uid).pw_name
    name, _, domain = user.partition("@")
    if name == login.lower() and (settings.login_domain or domain).lower() == (domain or settings.login_domain).lower():
        return ""
    return (
        f"{login} may not teach for {user or 'everyone'}: if it handles all users' mail, add it to transit.mail_users"
    )


def uid_of_peer(connection: socket.socket) -> int | None:
    """None for another machine. Raises OSError."""
    if connection.family == socket.AF_UNIX:
        return int(struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[1])
    theirs, ours = connection.getpeername()[:2], connection.getsockname()[:2]
    source, target = _as_in_proc(*theirs), _as_in_proc(*ours)
    for table in Path("/proc/net").glob("tcp*"):
        for row in (line.split() for line in table.read_text().splitlines() if source in line):
            if row[1].endswith(source) and row[2].endswith(target):
                return int(row[7]) if int(row[9]) else UNKNOWN  # A closed socket has no inode, and shows as root's.
    return UNKNOWN if theirs[0] == ours[0] or ip_address(theirs[0]).is_loopback else None


def _as_in_proc(host: str, port: int) -> str:
    words = (int.from_bytes(word, sys.byteorder) for (word,) in struct.iter_unpack("4s", ip_address(host).packed))
    return "".join(f"{word:08X}" for word in words) + f":{port:04X}"
