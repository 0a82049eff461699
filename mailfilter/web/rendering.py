"""The templates. They escape all that they are given."""

from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2

from mailfilter.mail.printable import printable
from mailfilter.status import outcomes, wording

STATIC = Path(__file__).with_name("static")


def link(page: str, **fields: object) -> str:
    query = urlencode({name: value for name, value in fields.items() if value})
    return f"{page}?{query}" if query else page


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
    outcomes.owner_name,
    printable,
)
_templates.filters.update({each.__name__: each for each in _FILTERS}, number="{:,}".format)
_templates.globals.update(link=link, outcome=outcomes.outcome, folder_name=outcomes.folder_name)


def render(name: str, **values: Any) -> str:
    return _templates.get_template(f"{name}.html").render(values)
