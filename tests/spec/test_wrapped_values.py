"""A value in a wrapping does not pass a limit on its size, and an honest one has its answer."""

import pytest

from roles_app.spec import conditions

LONG, SIX = "x" * 600, list("abcdef")


@pytest.mark.parametrize(
    ("condition", "value", "answer"),
    [
        ("size(a.x) <= 500", [LONG], None),
        ("a.x.size() > 500", [[LONG]], None),
        ("500 < size(a['x'])", {"text": LONG}, None),
        ("size(a.x) + size(a.x) > 1000", [LONG], None),
        ("size(a.x) > 5", [SIX], None),
        ("size(a.x) > 5", {"items": SIX}, None),
        ("size(a.x) >= 2", '["one"]', None),
        ("size(a.x) in [1, 2]", [SIX], None),
        ("type(a.x) != list || size(a.x) > 5", [SIX], None),
        ("[a.x].exists(row, size(row) > 5)", [SIX], None),
        ("size(a.email_body) > 20", [LONG], None),
        ("size(string(a.x)) > 20", [LONG], None),
        ("size(a.x) > 5", ["a long code"], None),
        ("size(a.x) > 500", [LONG, ""], None),
        ("size(a.x) > 500", [LONG[:300]] * 2, None),
        ("size(a.x) > 500", [{"type": "text", "text": LONG}], None),
        ("size(a.notes) > 500", [LONG], None),
        ("size(a.to) > 5", ["ann@example.org"], False),
        ("size(a.notes) > 5 || a.amount > 500", [LONG], False),
        ("size(a.notes) > 500", [LONG, LONG], None),
        ("size(a.notes) > 500", [{"type": "text", "text": LONG}], None),
        ("size(a.to) > 100", ["ann@example.org"] * 50, False),
        ("size(a.x) > 5 || a.x.exists(row, row == 'all')", [LONG], False),
        ("size(a.x) > 5", [dict.fromkeys(SIX)], False),
        ("size(a.notes) > 5", [SIX, SIX], False),
        ("size(a.x) > 500", "[draft] A short note", False),
        ("size(a.x) > 500", ["A short note"], False),
        ("type(a.x) != list || size(a.x) > 500", [LONG], False),
        ("size(a.x.split(',')) > 500", LONG, False),
        ("size(a.x) > 500", LONG, True),
        ("size(a.to) >= 2", "ann@example.org", None),
        ("size(a.to) == 3", "ann", None),
        ("size(a.to) > 0", " ", None),
        ("size(a.to) >= 2", ["ann", "bob"], True),
        ("size(a.to) > 50", "ann@example.org", False),
        ("size(string(a.to)) >= 2", "ann", True),
        ("type(a.to) == string && size(a.to) >= 2", "ann", True),
        ("size(a.notes) > 50", [LONG], None),
        ("size(a.notes) >= 20", LONG, True),
    ],
)
def test_a_size_has_an_answer_only_if_unwrapping_would_not_change_it(condition, value, answer):
    sent = {"a": dict.fromkeys(("x", "email_body", "to", "notes"), value) | {"amount": 20}}
    assert conditions.parse(condition).evaluate(sent).value is answer
