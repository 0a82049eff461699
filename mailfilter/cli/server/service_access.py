"""What the system service can reach, which is less than root can."""

import os
import pwd
import re
import subprocess
from pathlib import Path

from mailfilter.cli import environment
from mailfilter.cli.commands.install_service import RUNTIME_FOLDER, paths_in
from mailfilter.config import Config
from mailfilter.config.address import parse_address
from mailfilter.daemon.lock import daemon_pid

_HIDDEN = re.compile(r"/(home|root|run/user|tmp|var/tmp)/")  # By the unit's sandbox, unless the admin has opened it.


def out_of_reach(config: Config, state_dir: Path) -> list[str]:
    """For root to call. It asks as the running daemon, within its sandbox, or else as the owner of the state."""
    needs = {str(path): "-r" for path in paths_in(config) if path != config.transit.drag_spool}
    for section in config.transit_listeners.values():
        listen, relay = (parse_address(getattr(section, key, section.listen)).path for key in ("listen", "relay"))
        needs |= {listen and str(Path(listen).parent): "-w", relay: "-w"}
    needs = {path: need for path, need in needs.items() if path != str(RUNTIME_FOLDER) and os.access(path, os.F_OK)}
    is_sandbox_unseen = not (pid := daemon_pid(state_dir)) and state_dir == environment.SYSTEM_STATE
    if pid:
        identity = dict(re.findall(r"(?m)^(\w+):\t(.*)", Path(f"/proc/{pid}/status").read_text()))
        uid, gid, groups = (identity[name].split() for name in ("Uid", "Gid", "Groups"))
        root = f"/proc/{pid}/root"
    else:
        owner = pwd.getpwuid(state_dir.stat().st_uid)
        uid, gid, root = [str(owner.pw_uid)], [str(owner.pw_gid)], "/"
        groups = list(map(str, os.getgrouplist(owner.pw_name, owner.pw_gid)))
    as_service = ["/usr/sbin/chroot", f"--userspec=+{uid[0]}:+{gid[0]}", f"--groups={','.join(groups)}", root, "test"]
    return [
        path
        for path, need in needs.items()
        if (is_sandbox_unseen and _HIDDEN.match(path)) or subprocess.call([*as_service, need, path])
    ]
