import email
import email.policy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mailfilter.config.listeners import TransitSettings
from mailfilter.judge import Judgement, Reason, Verdict
from mailfilter.mail.extract import extract
from mailfilter.mail.headers import edit_header
from mailfilter.mta.judging import Judged
from tests.mailbag import spam
from tests.mta.tags import status_of, untagged

HAM, SPAM = Judgement(Verdict.HAM, Reason.SCORE, -20), Judgement(Verdict.SPAM, Reason.SCORE, 20)


def tagged(message, judgement=HAM, **chosen):
    return edit_header(message, Judged.of((), "", judgement, message, TransitSettings(**chosen)).edits)


@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_our_fields_go_first_with_the_messages_own_line_ends(end):
    expected = b"X-Spam-Flag: YES\nX-Spam-Status: Yes, score=1.0000 verdict=spam\nTo: me\n\nText"
    assert tagged(b"To: me\n\nText".replace(b"\n", end), SPAM) == expected.replace(b"\n", end)


def test_incoming_copies_are_renamed_in_the_header_alone():
    message = (
        b"x-SPAM-flag : NO\nX-Spam-Flagged: a\nX-MAILFILTER-FOLDER:\n\tBank\nTo: me\n X-Spam-Flag: b\n\nX-Spam-Flag: c"
    )
    assert untagged(tagged(message)) == (
        message.replace(b"x-SPAM", b"X-Original-SPAM").replace(b"X-MAILFILTER", b"X-Original-MAILFILTER")
    )


PIECES = [b"X-Spam-Flag", b"X-SPAM-STATUS", b"X-mailfilter-folder", b"Subject", b":", b" ", b"\n", b"\r\n", b"\xff"]


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES)).map(b"".join))
def test_no_other_byte_changes_and_no_copy_survives(message):
    result = tagged(message)
    assert untagged(result).replace(b"X-Original-", b"X-") == message
    parsed = email.message_from_bytes(result)
    assert [len(parsed.get_all(name, [])) for name in ("X-Spam-Flag", "X-Spam-Status", "X-Mailfilter-Folder")] == [
        1,
        1,
        0,
    ]


@pytest.mark.parametrize(
    ("field", "keeps", "answer"),
    [
        (b"X-Spam-Flag: YES", False, "No"),
        (b"x-spam-flag:\n yes", True, "Yes"),
        (b"X-Spam-Status: Yes, score=9", True, "Yes"),
        (b"X-Spam: Yes", True, "Yes"),
        (b"X-Spam: Yes", False, "No"),
        (b"X-Spam-Flag: NO", True, "No"),
        (b"Subject: Yes", True, "No"),
    ],
)
def test_an_upstream_yes_is_kept_on_request(field, keeps, answer):
    assert status_of(tagged(field + b"\n\n", keep_upstream_spam=keeps)).startswith(answer)


def test_subjects_are_tagged_on_request_once_and_for_spam_alone():
    assert untagged(tagged(b"subject:Hi\n\n", SPAM)) == b"subject:Hi\n\n"
    assert untagged(tagged(b"subject:Hi\n\n", HAM, tag_subject=True)) == b"subject:Hi\n\n"
    for before, after in [
        (b"subject:Hi\n there\n\n", b"subject: [SPAM] Hi\n there\n\n"),
        (b"Subject: [SPAM] Hi\n\n", b"Subject: [SPAM] Hi\n\n"),
        (b"To: me\n\n", b"Subject: [SPAM]\nTo: me\n\n"),
    ]:
        assert untagged(tagged(before, SPAM, tag_subject=True)) == after


def test_tags_change_nothing_that_is_learned():
    assert extract(tagged(spam(1), SPAM, tag_subject=True)).as_stored() == extract(spam(1)).as_stored()


@pytest.mark.parametrize("folder", ["Receipts", "Lists/Python", "Büro", "收据" * 30, "=?utf-8?q?Junk?="])
def test_a_reader_decodes_the_folders_own_name(folder):
    result = tagged(b"To: me\n\n", Judgement(Verdict.HAM, Reason.SCORE, folder=folder))
    assert result.isascii()
    assert email.message_from_bytes(result, policy=email.policy.default)["X-Mailfilter-Folder"] == folder


def test_a_folders_name_cannot_add_a_field():
    result = tagged(b"To: me\n\n", Judgement(Verdict.HAM, Reason.SCORE, folder="a\r\nBcc: b"))
    assert untagged(result) == b"To: me\n\n"
