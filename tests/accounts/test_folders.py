import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mailfilter.accounts.sync.layout import Layout, Role
from mailfilter.config.account import Account
from mailfilter.imap.connection import ListedFolder
from mailfilter.imap.framing import uid_sets


def layout(folders, separator="/", **keys):
    """A folder is a name, and after a colon an attribute."""
    parts = [folder.partition(":") for folder in folders]
    listing = [ListedFolder(name, frozenset(attribute.split()), separator) for name, _, attribute in parts]
    login = {"name": "a", "host": "imap.example.org", "user": "a", "password_command": "true"}
    return Layout(listing, msgspec.convert({**login, **keys}, Account))


@pytest.mark.parametrize(
    ("folders", "junk"),
    [
        (["Junk", "Unwanted:\\junk"], "Unwanted"),
        (["Spam", "Junk E-mail"], "Junk E-mail"),
        (["INBOX/spam"], "INBOX/spam"),
        (["[Gmail]:\\noselect", "[Gmail]/Spam"], "[Gmail]/Spam"),
        (["Research", "Research/Spam"], None),
        (["Junk:\\noselect"], None),
    ],
)
def test_junk(folders, junk):
    assert layout(folders).junk == junk


def test_only_kept_folders_are_targets():
    special = ["Junk", "Spam", "Junk/Old", "Deleted Items", "Deleted Items/A", "Sent", "Sent/2025", "Drafts", "Notes"]
    virtual = ["[Gmail]:\\noselect", "[Gmail]/Alle:\\all", "[Gmail]/Wichtig:\\important", "[Gmail]/Markiert:\\flagged"]
    found = layout(["INBOX", "A", "A/B", "Own", "Own/C", *special, *virtual], sort_into=["*"], ignore_folders=["own*"])
    assert found.targets == found.having(Role.KEPT) == ["A", "A/B"]


@pytest.mark.parametrize(
    ("pattern", "targets"),
    [
        ("lists/*", ["INBOX.Lists.Go"]),
        ("INBOX.Lists", ["INBOX.Lists"]),
        ("[Work] Who?", ["INBOX.[Work] Who?"]),
        ("Bu\N{COMBINING DIAERESIS}ro", ["INBOX.Büro"]),
        ("Notes", ["INBOX.Notes"]),
        ("Trash", []),
    ],
)
def test_patterns(pattern, targets):
    folders = [f"INBOX.{name}" for name in ("Lists", "Lists.Go", "[Work] Who?", "Büro", "Notes", "Trash")]
    found = layout(folders, ".", sort_into=[pattern])
    assert (found.targets, bool(found.complaints)) == (targets, not targets)


@pytest.mark.parametrize("keyword", ["", "two words", "\\Deleted", "a)\r\nb LOGOUT", "Büro"])
def test_a_keyword_is_one_atom(keyword):
    for keys in ({"spam_keyword": keyword}, {"sort_keywords": {"A": keyword}}):
        with pytest.raises(msgspec.ValidationError, match="write one word"):
            layout([], **keys)


@settings(derandomize=True, max_examples=50)
@given(st.sets(st.integers(1, 60)), st.integers(0, 1000))
def test_uid_sets_name_exactly_their_uids_in_short_lines(dense, scattered):
    uids = dense | set(range(4_000_000_000, 4_000_000_000 + 2 * scattered, 2))
    sets = list(uid_sets(uids))
    ends = [list(map(int, part.split(":"))) for each in sets for part in each.split(",")]
    assert {uid for end in ends for uid in range(end[0], end[-1] + 1)} == uids
    assert all(0 < len(each) < 7000 for each in sets)
