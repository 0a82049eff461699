"""The snippets of the manual, by default of docs/mta.md."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs/mta.md").read_text("utf-8")


def snippets(heading, language, page=GUIDE):
    section = page.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(rf"^```{language}\n(.*?)^```", section, re.M | re.S)
