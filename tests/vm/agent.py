"""Runs in the guest, as the admin's hands and the users' mail clients. Requests and replies are lines of JSON."""

import imaplib
import json
import smtplib
import subprocess
import time
import traceback
from contextlib import contextmanager
from pathlib import Path


def shell(script, user):
    environment = {
        "PATH": "/usr/local/bin:/usr/bin:/usr/sbin",
        "LANG": "C.UTF-8",
        "HOME": str(Path(f"~{user}").expanduser()),
    }
    done = subprocess.run(
        ["sh", "-ec", script],
        user=user,
        group=user,
        extra_groups=[],
        cwd="/srv/mailfilter",
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    return done.returncode, done.stdout


def send(message, sender, recipients, is_logged_in):
    """Waits until rspamd listens, which is some time after systemd has started it."""
    while subprocess.call(["grep", "-q", f":{11332:04X} 00000000:0000 0A", "/proc/net/tcp"]):
        time.sleep(1)
    with smtplib.SMTP("127.0.0.1", 587 if is_logged_in else 25, "client.example.net") as client:
        if is_logged_in:
            client.login(sender, "secret")
        else:
            client.docmd("XCLIENT ADDR=192.0.2.1")
        client.sendmail(sender, recipients, message.encode("latin-1"))


@contextmanager
def _logged_in(user):
    with imaplib.IMAP4("127.0.0.1") as imap:
        imap.login(user, "secret")
        yield imap


def _uids(imap, folder, identifier):
    if imap.select(folder)[0] != "OK":
        return []
    return imap.uid("SEARCH", "HEADER", "Message-ID", f'"{identifier}"')[1][0].decode().split()


def seed(user, folder, messages):
    with _logged_in(user) as imap:
        for message in messages:
            assert imap.append(folder, "(\\Seen)", None, message.encode("latin-1"))[0] == "OK"


def wait_for_copies(user, identifier):
    """The folder and the text of each. One login serves, as the guest has little processor time to spare."""
    with _logged_in(user) as imap:
        for _ in range(450):
            if copies := [
                (folder, imap.uid("FETCH", uid, "BODY.PEEK[]")[1][0][1].decode("latin-1"))
                for folder in ("INBOX", "Junk")
                for uid in _uids(imap, folder, identifier)
            ]:
                return copies
            time.sleep(1)
    raise TimeoutError(f"{identifier} has not reached {user}")


def drag(user, identifier, source, target):
    with _logged_in(user) as imap:
        imap.create(target)
        (uid,) = _uids(imap, source, identifier)
        assert imap.uid("MOVE", uid, target)[0] == "OK"


def main():
    with Path("/dev/virtio-ports/agent").open("r+b", buffering=0) as port:
        requests, replies = (open(port.fileno(), mode, closefd=False) for mode in "rw")  # noqa: SIM115
        print(json.dumps({"result": "booted"}), file=replies, flush=True)
        for line in requests:
            name, *arguments = json.loads(line)
            try:
                reply = {"result": globals()[name](*arguments)}
            except Exception:
                reply = {"error": traceback.format_exc()}
            print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
