"""What the store's logic may assume of either database."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as search
from hypothesis import strategies as st

from mailfilter.errors import StoreError
from mailfilter.lesson import Label
from tests.waiting import wait_for


@pytest.fixture
def database(store):
    columns = "id {serial_key}, word TEXT UNIQUE, number BIGINT, fraction DOUBLE PRECISION, data {blob}"
    store.database.query(f"CREATE TABLE things ({columns.format(**store.database.types)})")
    return store.database


def add(database, word):
    database.query("INSERT INTO things (word) VALUES (?)", [word])


def words(database):
    return [word for (word,) in database.query("SELECT word FROM things ORDER BY id")]


@search(max_examples=40, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.tuples(
        st.none() | st.text(st.characters(codec="utf-8", exclude_characters="\0")),
        st.none() | st.integers(-(2**63), 2**63 - 1),
        st.none() | st.floats(allow_nan=False),
        st.none() | st.binary(),
    )
)
def test_values_come_back_as_they_went_in(database, row):
    database.query("DELETE FROM things")
    database.execute_many("INSERT INTO things (word, number, fraction, data) VALUES (?, ?, ?, ?)", [row])
    [found] = database.query("SELECT word, number, fraction, data FROM things")
    assert found == row
    assert list(map(type, found)) == list(map(type, row))


def test_text_with_nul_is_stored_and_found(database):
    add(database, "a\0b")
    assert database.query("SELECT count(*) FROM things WHERE word = ?", ["a\0b"]) == [(1,)]


def test_an_enum_is_stored_as_its_value(database):
    add(database, Label.SPAM)
    assert words(database) == ["spam"]


def test_marks_in_quotes_are_not_placeholders(database):
    add(database, "100% sure?")
    assert database.query("SELECT 'it''s ?', ? FROM things WHERE word LIKE '%?'", ["x"]) == [("it's ?", "x")]


def test_sums_and_means_are_plain_numbers(database):
    database.execute_many("INSERT INTO things (number) VALUES (?)", [[1], [2]])
    assert repr(database.query("SELECT sum(number), avg(number) FROM things")) == "[(3, 1.5)]"


def test_a_failed_transaction_leaves_nothing_even_of_its_inner_ones(database):
    with pytest.raises(StoreError), database.transaction():
        with database.transaction():
            add(database, "twice")
        add(database, "twice")
    add(database, "later")
    assert words(database) == ["later"]


def test_others_see_a_transaction_only_once_it_ends(database, another_store):
    other = another_store().database
    with database.transaction():
        add(database, "new")
        assert words(other) == []
    assert words(other) == ["new"]


def test_a_consistent_read_neither_sees_nor_blocks_a_writer(database, another_store):
    writer = another_store().database
    with database.consistent_read():
        assert words(database) == []
        add(writer, "new")
        assert words(database) == []
    assert words(database) == ["new"]


def test_several_may_open_a_new_store_at_once(another_store):
    with ThreadPoolExecutor(4) as pool:
        stores = list(pool.map(lambda _: another_store(), range(4)))
    assert [store.database.query("SELECT count(*) FROM store_format") for store in stores] == [[(1,)]] * 4


def test_a_claim_has_one_holder_until_it_is_released_or_closed(another_store):
    first, second = another_store().claims, another_store().claims
    assert first.acquire("a/b") and first.acquire("a/b") and first.holds("a/b")
    assert not second.acquire("a/b") and not second.holds("a/b")
    first.release("a/b")
    assert not first.holds("a/b")
    assert second.acquire("a/b")
    second.release("a/b")
    assert first.acquire("a/b")
    first.close()
    wait_for(lambda: second.acquire("a/b"))
