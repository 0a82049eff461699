"""What it does to allow or block a sender, in words: a question before, and a confirmation after."""

from mailfilter.config.verdicts import FilterSettings
from mailfilter.judge.lists import Patterns, is_one_address, tidy
from mailfilter.store.layer_names import model_in, split_name
from mailfilter.store.sender_lists import EVERYONE, ListedSender, SenderList

# Only the largest, since a question is all that hangs on it.
FREE_MAIL = """gmail.com googlemail.com outlook.com hotmail.com hotmail.co.uk hotmail.fr live.com msn.com yahoo.com
yahoo.co.uk yahoo.co.jp yahoo.fr ymail.com aol.com icloud.com me.com proton.me protonmail.com fastmail.com tuta.com
zohomail.com mail.com gmx.com gmx.de gmx.net web.de t-online.de orange.fr free.fr libero.it wp.pl seznam.cz mail.ru
yandex.ru yandex.com qq.com 163.com 126.com naver.com"""
NAMED = 5


def question_on(new: ListedSender) -> str:
    """Empty unless it takes in all of a provider where anyone can get an address."""
    if not (provider := next((domain for domain in FREE_MAIL.split() if _covers(new, domain)), None)):
        return ""
    who = "everyone" if _covers(new, "any.invalid") else f"everyone at {provider}"
    harm = "spammers" if new.list == SenderList.ALLOW else "friends"
    return f"That would {new.list} {who}, {harm} included. {new.list.capitalize()} {new.pattern} all the same"


def effect_of(new: ListedSender, stored: list[ListedSender], configured: FilterSettings) -> str:
    """With what becomes of the other list's entries on the same senders."""
    if new.list == SenderList.ALLOW:
        other, text = "block", f"Allowed {new.pattern}: new mail from there is kept, unless it is plainly forged."
    else:
        under = "" if "@" in new.pattern else " and the names under it"
        other, text = "allow", f"Blocked {new.pattern}{under}: new mail from there is spam."
    rivals = [each for each in stored if each.list == other and _are_nested(each.owner, new.owner)]
    winners = [each for each in rivals if _rank(each) < _rank(new)]
    for each in winners:
        if each.owner == new.owner and _covers(each, new.pattern):
            return f"Put {new.pattern} on the {new.list} list, to no effect while {each.pattern} is {other}ed."
    losers = [each for each in rivals if each not in winners]
    losers += [ListedSender(EVERYONE, tidy(pattern), other) for pattern in getattr(configured, other)]
    for state, some in {
        "Still": [each for each in winners if _covers(new, each.pattern) or _covers(each, new.pattern)],
        "No longer": [each for each in losers if _covers(new, each.pattern)],
    }.items():
        names = ", ".join(_named(each, new.owner) for each in some[:NAMED]) + " and more" * (len(some) > NAMED)
        text += f" {state} {other}ed: {names}." if some else ""
    return text


def _named(entry: ListedSender, reader: str) -> str:
    return entry.pattern + ("" if entry.owner in (EVERYONE, reader) else f" (for {owner_name(entry.owner)})")


def owner_name(owner: str) -> str:
    """Of a list."""
    model, user = split_name(owner)
    return user or (f"the filter {model}" if model else "everyone")


def _are_nested(one: str, other: str) -> bool:
    """Whether two owners' lists apply to some of the same mail."""
    return one in (EVERYONE, other, model_in(other)) or other in (EVERYONE, model_in(one))


def _rank(entry: ListedSender) -> tuple[int, bool, bool]:
    """The lowest decides, as in `engine/stored_lists.py`. The config's lists come after all of these."""
    return -sum(map(bool, split_name(entry.owner))), not is_one_address(entry.pattern), entry.list == SenderList.BLOCK


def _covers(entry: ListedSender, pattern: str) -> bool:
    patterns = Patterns([entry.pattern], with_names_under=entry.list == SenderList.BLOCK)
    return patterns.match(pattern if "@" in pattern else f"*@{pattern}")
