"""Raw SQL is for the hot calls, the sweep, the reports and what the ORM cannot say."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
RAW = (
    r"db\.(query|together|commit_in_group)|(db\.)?unprepared"
    r"|.*\.(chunked_)?cursor|.*objects\.raw|RawSQL"
)


def is_unexplained(source):
    module = ast.parse(source)
    calls = (node.func for node in ast.walk(module) if isinstance(node, ast.Call))
    is_raw = any(re.fullmatch(RAW, ast.unparse(call)) for call in calls)
    return is_raw and not re.search(r"[Rr]aw\sSQL", ast.get_docstring(module) or "")


def test_each_module_with_raw_sql_says_why_in_its_docstring():
    paths = [
        path.relative_to(ROOT)
        for package in ("handoffs", "roles_app")
        for path in (ROOT / package).rglob("*.py")
        if "migrations" not in path.parts and path.parent != ROOT / "handoffs/db"
    ]
    assert len(paths) > 100
    assert [str(path) for path in paths if is_unexplained((ROOT / path).read_text())] == []


@pytest.mark.parametrize("call", ["db.query(sql)", "connection.cursor()", "unprepared(sql)"])
def test_a_module_that_does_not_say_so_is_found(call):
    assert is_unexplained(f'"""Reads rows."""\n{call}  # raw SQL')
    assert not is_unexplained(f'"""In raw SQL, because it is hot."""\n{call}')
