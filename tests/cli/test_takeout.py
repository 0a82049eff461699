"""Google Takeout's "All mail" file, given as good mail."""

import pytest

from tests.mailbag import ham, spam


def exported(message, labels):
    fields = f"From 1@xxx Sat Mar 01 09:30:00 +0000 2025\r\nX-GM-THRID: 1\r\nX-Gmail-Labels: {labels}\r\n"
    return fields.encode() + message + b"\r\n"


@pytest.fixture
def files(tmp_path):
    labels = ["Spam,Unread", "Ungelesen,\r\n Spam", "=?UTF-8?B?0KHQv9Cw0Lw=?="]
    junk = [exported(spam(number), each) for number, each in enumerate(labels)]
    good = [exported(ham(0), "Inbox,Spam research"), exported(b"X-Gmail-Labels: Spam\r\n" + ham(1), "Inbox")]
    (tmp_path / "all").write_bytes(b"".join(good + junk))
    (tmp_path / "junk").write_bytes(b"".join(junk))
    return "--ham", tmp_path / "all", "--spam", tmp_path / "junk"


def test_train_leaves_its_spam_out_of_the_good_mail(command, files):
    assert "It has learned from 2 good messages and 3 spam." in command("train", *files)


def test_so_does_evaluate(command, files):
    assert "(2 ham, 3 spam)" in command("evaluate", *files)
