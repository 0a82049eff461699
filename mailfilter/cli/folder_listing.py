"""An account's folders, as `init` and `check` describe them."""

from collections.abc import Iterator

from mailfilter.accounts.sync.folders import Layout, Role

_USES = {
    Role.INBOX: "watched for new mail",
    Role.JUNK: "where spam goes",
    Role.TRASH: "deleted mail, which teaches nothing",
    Role.SENT: "shows whom you write to",
    Role.DRAFTS: "left alone",
    Role.KEPT: "good mail to learn from",
    Role.ALL_MAIL: "archived mail to learn from",
    Role.IGNORED: "left alone",
}
NO_JUNK_YET = "there is no Junk folder yet, so the filter will make one"


def folder_lines(layout: Layout) -> Iterator[str]:
    width = min(40, max(map(len, layout.roles)))
    special: dict[str | None, str] = dict.fromkeys(layout.targets, "good mail is sorted into it")
    special |= {layout.newsletters: "where bulk mail goes", layout.unsure: "where unsure mail goes"}
    for role, use in _USES.items():
        for name in sorted(layout.having(role)):
            yield f"  {name:<{width}}  {special.get(name, use)}"
    for name in layout.missing:
        yield f"  {name:<{width}}  not there yet, so the filter will make it"
