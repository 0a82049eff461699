"""What a reader sees of HTML parts."""

import re
from itertools import chain
from typing import NamedTuple

from turbohtml import Document, Element, Node, parse

MAX_PAGES = 10
MAX_TAGS = 20_000  # The repair of one tag can cost kilobytes.
MAX_LINKS = 12  # An extract has room for fewer.
MAX_REVERSED = 5000
MAX_LINK = 1000

_NEVER_SHOWN = "title,style,script,template"
# CSS has endless ways to hide text, and scoring depends on finding none. This is the way of preview lines.
_HIDING = ("display:none", "display: none")
# These part words. Other tags do not, so that "Via<b></b>gra" stays one word.
_BLOCKS = "div,td,tr,p,br,table,li,th,h1,h2,h3,h4,h5,h6,hr,dd,dt,center,blockquote,option,section,pre,button,text,html"
_INLINE = f":not({_BLOCKS})"
_BLOCK_TAG = re.compile(rf"</?(?:{_BLOCKS.replace(',', '|')})(?:[\s/][^<>]*+)?>", re.I | re.A)
_TAG = re.compile(r"<[^<>]*+>?(?:<[^<>]*+>?)*+")
# Where a redirector, or a gateway that checks links, keeps the real one, in any of their spellings of "://".
_WRAPPED_HOST = re.compile(
    r"(?:https?(?::|[%-](?:25)?3a)(?://|(?:%(?:25)?2f){2}|__)|domain=(?<=[?&]domain=))((?:[a-z0-9.-]|%2[de])+)"
)


class Page(NamedTuple):
    text: str
    hidden: str
    links: list[str]
    traits: list[str]


def read_pages(parts: list[str]) -> Page:
    """Each on its own, so that what one leaves open cannot hide the next."""
    parts = [*parts[: MAX_PAGES - 1], "".join(parts[MAX_PAGES - 1 :])][: len(parts)]
    texts, hidden, links, traits = zip(*(_read_page(part, MAX_TAGS // len(parts)) for part in parts), strict=True)
    return Page(" ".join(texts), " ".join(hidden), list(chain(*links)), list(chain(*traits)))


def _read_page(html: str, max_tags: int) -> Page:
    traits = ["html"]
    if len(html) > len("<b>") * max_tags and html.count("<") > max_tags:
        html = _TAG.sub("", _BLOCK_TAG.sub(" ", html))
        traits.append("longhtml")
    page = parse(html, positions=False, allow_declarative_shadow_roots=False)
    links = _links(page, traits)
    selector = ",".join(["[hidden]", *(f'[style*="{style}"]' for style in _HIDING if style in html)])
    taken = [element.extract() for element in page.select(selector)]
    hidden = " ".join([element.text for element in taken]).strip()  # Only now, so that nested text is taken once.
    return Page(_text(page), hidden, links, traits)


def _links(page: Document, traits: list[str]) -> list[str]:
    links = [link for anchor in page.find_all("a", limit=MAX_LINKS) for link in _targets(anchor)]
    if images := page.find_all("img", limit=3):
        traits += ["image", "linkedimage"] if images[0].closest("a[href]") else ["image"]
        links += [(image.attr("src") or "")[:MAX_LINK] for image in images]
    return links


def _targets(anchor: Element) -> list[str]:
    """The link, and then where it says that it will lead on to."""
    link = (anchor.attr("href") or "")[:MAX_LINK]
    if "http" not in (rest := link[1:].lower()) and "domain=" not in rest:
        return [link]
    hosts = _WRAPPED_HOST.findall(rest)[:3]
    return [link, *(f"https://{host.replace('%2e', '.').replace('%2d', '-')}/" for host in hosts)]


def _text(page: Document) -> str:
    page.remove(_NEVER_SHOWN)
    for override in page.find_all("bdo", limit=MAX_REVERSED):
        if (override.attr("dir") or "").lower() == "rtl" and not override.find("bdo"):  # The innermost decides.
            override.text = override.text[::-1]
    page.strip_tags(_INLINE)
    for comment in page.xpath_iter("//comment()"):
        if isinstance(comment, Node):
            comment.decompose()
    if page.root:
        page.root.normalize()
    return " ".join(page.stripped_strings)
