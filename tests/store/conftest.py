"""The store's contract: every test here that uses `settings`, `store` or `engine` runs on both databases."""

import pytest

from mailfilter.config.sections import StoreSettings
from mailfilter.engine import Engine
from mailfilter.judge import Policy
from mailfilter.store import open_store
from tests.servers.postgresql import postgresql


@pytest.fixture(scope="session")
def server():
    with postgresql() as running:
        yield running


@pytest.fixture(params=["sqlite", "postgresql"])
def settings(request):
    return StoreSettings(url=request.getfixturevalue("server").new_database() if request.param != "sqlite" else "")


@pytest.fixture
def another_store(state_dir, settings, closes):
    """Open the test's store again, as another process would."""
    return lambda: closes(open_store(state_dir, settings))


@pytest.fixture
def store(another_store):
    return another_store()


@pytest.fixture
def engine(store):
    return Engine(store, Policy())
