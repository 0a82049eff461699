"""`allow` and `block`."""

import pexpect
import pytest

from mailfilter.store.layer_names import layer_name
from tests.mailbag import ham, spam


@pytest.fixture
def reason(trained):
    """As a daemon would judge, which has its model in memory."""

    def judge(sender, user=""):
        trained.refresh()
        return trained.judge(ham(100, sender=sender), layer_name("default", user)).reason

    return judge


def test_a_blocked_domain_covers_the_names_under_it_until_it_is_removed(command, reason):
    assert reason("a@shop.example") == "score"
    assert "Blocked shop.example and the names under it" in command("block", " @Shop.Example")
    assert [reason(f"a@{name}shop.example") for name in ("", "x.news.", "work")] == ["blocked", "blocked", "score"]
    assert command("block") == "shop.example\n"
    command("block", "--remove", "shop.example")
    assert reason("a@shop.example") == "score"
    assert "not on the block list" in command("block", "--remove", "shop.example", status=1)


def test_a_sender_is_matched_as_mail_spells_it(command, reason):
    command("block", "shop.example.", "Bücher.example", "ann@straße.example")
    senders = ["a@shop.example", "a@news.xn--bcher-kva.example", "ann@xn--strae-oqa.example", "ann@strasse.example"]
    assert list(map(reason, senders)) == ["blocked", "blocked", "blocked", "score"]


def test_the_later_word_and_the_nearer_entry_decide(command, config_file, reason):
    config_file.write_text('[filter]\nallow = ["old.example"]\n')
    command("block", "shop.example", "pest@shop.example", "*@*.wild.example")
    command("allow", "shop.example")
    assert [reason(f"{name}@shop.example") for name in ("pest", "ann")] == ["blocked", "allowed"]
    command("block", "--for", "Bo@example.org", "shop.example")
    assert [reason("ann@shop.example", user) for user in ("bo@example.org", "cy@example.org")] == ["blocked", "allowed"]
    assert reason("a@b.wild.example", "cy@example.org") == "blocked"
    assert command("allow").splitlines() == ["shop.example", "old.example  (in the config)"]
    assert "take it out there" in command("allow", "--remove", "old.example", status=1)
    assert "for bo@example.org" in command("block", "--remove", "shop.example", status=1)


@pytest.mark.parametrize("sender", ["Ann <ann@example.org>", "", "shop", "a@b.example,c@d.example", "a\x1b@b.example"])
def test_what_is_no_sender_is_refused_with_the_rest(command, sender):
    assert "matches no sender" in command("block", "fine.example", sender, status=2)
    assert "is empty" in command("block")


def test_lists_count_in_classify_and_survive_a_backup(trained, command, tmp_path):
    (tmp_path / "mail.eml").write_bytes(spam(100, sender="ann@shop.example"))
    command("allow", "ann@shop.example")
    command("export", tmp_path / "backup")
    command("import", tmp_path / "backup", "--state-dir", tmp_path / "new")
    assert command("classify", tmp_path / "mail.eml", "--state-dir", tmp_path / "new").startswith("ham")


@pytest.mark.parametrize("name", ["allow", "block"])
@pytest.mark.parametrize("wide", ["*", "*@*", "*.com", "Gmail.com", "@gmx.de", "*@outlook.*"])
def test_a_whole_provider_is_listed_only_when_confirmed(command, name, wide):
    assert "add --yes" in command(name, "a.example", wide, status=2)
    assert "is empty" in command(name)
    command(name, "--yes", wide)
    assert "Took" in command(name, "--remove", wide)


@pytest.mark.parametrize(("answer", "listed"), [("", "The block list is empty.\n"), ("yes", "gmail.com\n")])
def test_a_terminal_is_asked(terminal, config, command, answer, listed):
    config.parent.mkdir()
    config.touch()
    asking = terminal("block", "ann@gmail.com", "gmail.com")
    asking.expect("everyone at gmail.com, friends included")
    asking.sendline(answer)
    asking.expect(pexpect.EOF)
    assert command("block").endswith(listed)


@pytest.mark.parametrize(
    ("first", "then", "told", "sender", "reason"),
    [
        ("allow ann@a.example", "block a.example", "Still allowed: ann@a.example.", "ann@a.example", "allowed"),
        ("block ann@a.example", "allow a.example", "Still blocked: ann@a.example.", "ann@a.example", "blocked"),
        ("allow b.a.example", "block a.example", "Still allowed: b.a.example.", "x@b.a.example", "allowed"),
        ("allow *.example", "block a.example", "no effect while *.example is allowed", "x@a.example", "allowed"),
        ("block a.example", "allow *.example", "No longer blocked: a.example.", "x@a.example", "allowed"),
        ("allow a.example", "block ann@a.example", "is spam.\n", "ann@a.example", "blocked"),
        ("allow a.example --model default", "block a.example", "is spam.\n", "x@a.example", "blocked"),
        ("allow a.example --for bo@b.example", "block a.example", "(for bo@b.example).", "x@a.example", "blocked"),
    ],
)
def test_a_confirmation_tells_truly_of_the_other_list(command, tmp_path, first, then, told, sender, reason):
    command(*first.split())
    assert told in command(*then.split())
    (tmp_path / "mail").write_bytes(ham(1, sender=sender))
    assert f'"{reason}"' in command("classify", "--json", tmp_path / "mail")
