"""The benchmarks are run seldom, so a change to the source could leave one broken unnoticed."""

import importlib
from pathlib import Path

import pytest

NAMES = sorted(path.stem for path in Path(__file__).parent.parent.glob("benchmarks/*.py"))


@pytest.mark.parametrize("name", NAMES)
def test_each_can_be_imported_and_says_what_it_does(name):
    assert importlib.import_module(f"benchmarks.{name}").__doc__
