"""Prepared statements."""

import tracemalloc

import pytest

from handoffs import db as statements
from handoffs.models import Alert, Notice


def test_a_statement_is_prepared_once(db):
    sql = "SELECT count(*) FROM pg_prepared_statements WHERE statement LIKE '%%pg_prepared_st%%'"
    assert [statements.query(sql, []) for _ in range(3)] == [[(1,)]] * 3


def test_the_connection_keeps_nothing_of_what_the_orm_has_sent(db):
    statements.query("SELECT 1")
    tracemalloc.start()
    for number in range(20):
        Alert.objects.filter(message=f"{number}" * 1_000_000).exists()
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 15_000_000


def test_a_new_row_has_its_models_defaults_and_no_other_column():
    assert statements.new(Notice, topic="alert").dispatched is False
    with pytest.raises(TypeError, match="topik"):
        statements.new(Notice, topik="alert")
