"""The templates. They escape all that they are given."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup, escape

from mailfilter.mail.printable import printable
from mailfilter.status import listing, outcomes, wording

STATIC = Path(__file__).with_name("static")

# What a notice says in place of a command that the page can stand in for: the link's words, its page and its list.
_LINKS = {
    "mailfilter history --action junked": ("the Junked list", "review", "junked"),
    "mailfilter compare": ("the comparison", "compare", ""),
    "mailfilter questions": ("the questions", "questions", ""),
}


def link(page: str, **fields: object) -> str:
    query = urlencode({name: value for name, value in fields.items() if value})
    return f"{page}?{query}" if query else page


def marked_up(notice: str, account: str = "") -> Markup:
    """What stands between backticks becomes a link, or else code."""
    pieces = [escape(piece) for piece in re.split("`([^`]*)`", printable(notice))]
    for place in range(1, len(pieces), 2):
        words, page, name = _LINKS.get(pieces[place], (pieces[place], "", ""))
        form = Markup('<a href="{1}">{0}</a>' if page else "<code>{0}</code>")
        pieces[place] = form.format(words, link(page, account=account, list=name))
    return Markup().join(pieces)


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("mailfilter.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_FILTERS = (
    wording.ago,
    wording.because,
    wording.clock,
    wording.counted,
    wording.percent,
    outcomes.where,
    listing.owner_name,
    wording.label_name,
    printable,
    marked_up,
)
_templates.filters.update({each.__name__: each for each in _FILTERS}, number="{:,}".format)
_templates.globals.update(link=link, outcome=outcomes.outcome, folder_name=outcomes.folder_name)


def render(name: str, **values: Any) -> str:
    return _templates.get_template(f"{name}.html").render(values)
