"""An emulated machine with one processor and no network. What it writes to its disk is thrown away with it."""

import json
import platform
import socket
import subprocess
import time
from contextlib import contextmanager

PATIENCE = 1200  # Seconds for any one step, on a busy machine that has to emulate the processor.

# Under QEMU 7.2's AVX2, NumPy sorts wrongly and crashes.
MACHINES = {
    "x86_64": (["-machine", "q35", "-cpu", "max,-avx2"], "ttyS0"),
    "aarch64": (["-machine", "virt", "-cpu", "cortex-a57"], "ttyAMA0"),
}
# With random addresses, QEMU would translate each program's code again at every start.
SAME_ADDRESSES = "nokaslr norandmaps"


class Guest:
    def __init__(self, channel):
        channel.settimeout(PATIENCE)
        self._channel = channel.makefile("rw")

    def call(self, function, *arguments):
        """One of agent.py's functions."""
        print(json.dumps([function, *arguments]), file=self._channel, flush=True)
        return self._reply()

    def run(self, script, user="root", fails=False, is_quiet=False):
        began = time.monotonic()
        status, output = self.call("shell", script, user)
        print(f"\n{user}$ {script.strip()}\n{'' if is_quiet else output}[{time.monotonic() - began:.0f} s]", flush=True)
        assert bool(status) == fails, f"`{script.strip()}` ended with status {status}:\n{output}"
        return output

    def wait_for_boot(self):
        assert self._reply() == "booted"
        self.run("systemctl is-system-running --wait || { systemctl --failed; false; }")

    def reboot(self):
        self.run("systemd-run --on-active=1 --timer-property=AccuracySec=1 systemctl reboot")
        self.wait_for_boot()

    def _reply(self):
        line = self._channel.readline()
        assert line, "the virtual machine has stopped"
        reply = json.loads(line)
        assert "error" not in reply, reply["error"]
        return reply["result"]


def command_line(folder, channel):
    """`folder` holds what build-image made. `channel` describes QEMU's end of the line to the agent."""
    machine, console = MACHINES[platform.machine()]
    return [
        *(f"qemu-system-{platform.machine()}", "-nodefaults", *machine, "-accel", "tcg"),
        *("-smp", "1", "-m", "2G", "-nic", "none", "-display", "none", "-serial", f"file:{folder}/console"),
        *("-kernel", f"{folder}/kernel", "-initrd", f"{folder}/initrd"),
        *("-append", f"root=/dev/vda rw console={console} mitigations=off no_timer_check {SAME_ADDRESSES}"),
        *("-drive", f"file={folder}/disk,format=raw,if=virtio,snapshot=on"),
        *("-device", "virtio-rng-pci", "-device", "virtio-serial-pci"),
        *("-chardev", f"socket,id=agent,{channel}", "-device", "virtserialport,chardev=agent,name=agent"),
    ]


@contextmanager
def booted(folder):
    ours, theirs = socket.socketpair()
    with theirs:
        emulator = subprocess.Popen(command_line(folder, f"fd={theirs.fileno()}"), pass_fds=[theirs.fileno()])
    try:
        guest = Guest(ours)
        guest.wait_for_boot()
        yield guest
    except BaseException:
        print((folder / "console").read_text(errors="replace")[-5000:])
        raise
    finally:
        emulator.kill()
        emulator.wait()
        ours.close()
