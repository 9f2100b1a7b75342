import random
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from roles_app.spec.conditions import BadCondition, parse, prose


def value(text, **values):
    return parse(text).evaluate(values).value


@pytest.mark.parametrize(
    ("text", "values", "expected"),
    [
        ("always (each draft is read)", {}, True),
        ("Always", {}, True),
        ("a.kind in {bad-type, extra field}", {"a": {"kind": "extra field"}}, True),
        ("a in {low} OR b > 168", {"a": "high", "b": 169}, True),
        ("a in {low} or b > 168", {"a": "high", "b": 168}, False),
        ("a in {low} OR b > 168", {"a": "low"}, True),
        ("a in {1, 'x, y', true}", {"a": "x, y"}, True),
        ("a in {1, 2}", {"a": Decimal("2.0")}, True),
        ("a in {low, null}", {"a": None}, True),
        ("a in {'k': 1}", {"a": "k"}, True),
        ("a not in {x} AND b", {"a": "y", "b": True}, True),
        ("NOT a > 5 AND NOT (b OR c)", {"a": 1, "b": False, "c": False}, True),
        ("NOT a > 5 AND NOT (b OR c)", {"a": 1, "b": False, "c": True}, False),
        ("a == 'this OR {that}'", {"a": "this OR {that}"}, True),
        ("a == nil", {"a": None}, True),
        ("a ≥ 5 (the limit (in EUR))", {"a": 5}, True),
        ("a > 1 && (b > 2)", {"a": 2, "b": 2}, False),
        ("a > 1 // big\n && b", {"a": 2, "b": False}, False),
        (
            "type == 'x' && package == 'y' && bytes > 1",
            {"type": "x", "package": "y", "bytes": 2},
            True,
        ),
        ("type(a) == string", {"a": "x"}, True),
        ("a.b.lowerAscii().startsWith('rm')", {"a": {"b": "RM -r"}}, True),
        ("a['odd key'] == 1 && a.b == 2", {"a": {"odd key": 1, "b": 2}}, True),
        ("a.b == 1 && size(a) == 2", {"a": {"b": 1, "c": 2}}, True),
        ("a[0].b == b", {"a": [{"b": 1}], "b": 1}, True),
        ("has(a.b) || has(a.c)", {"a": {"c": None}}, True),
        ("sum(a.map(i, i.n)) > 50", {"a": [{"n": 25}, {"n": Decimal("25.01")}]}, True),
        ("sum(a) == 0", {"a": []}, True),
        ("a > 5000", {"a": Decimal("5000.000")}, False),
        ("urgent", {"urgent": True}, True),
        ("a.n > 1", {"a": {"n": 2, "id": 10**30, "text": "\0"}, "b": object()}, True),
    ],
)
def test_a_condition_gives_the_right_answer(text, values, expected):
    assert parse(text).evaluate(values) == (expected, "")


@pytest.mark.parametrize(
    ("text", "values", "reason"),
    [
        ("a > 1", {}, "a is missing"),
        ("a.b > 1 || c.d > 1", {"a": {}, "c": None}, "a.b, c.d are missing"),
        ("a.all(i, i > b)", {"a": [1]}, "b is missing"),
        ("a > 1", {"a": "2"}, "'>' does not work on string and int"),
        ("a > 1", {"a": None}, "'>' does not work on null and int"),
        ("a * 1.5 > 1.0", {"a": 2}, "'*' does not work on int and double"),
        ("a", {"a": "yes"}, "neither true nor false"),
        ("a > 5000", {"a": Decimal("5000.0000000000000001")}, "a has more digits"),
        ("a > 5000", {"a": Decimal("1e400")}, "a has more digits"),
        ("a > 5000", {"a": float("nan")}, "a has more digits"),
        ("a > 5000", {"a": -(2**64)}, "a is too large"),
        ("a == 'ls'", {"a": "ls\0; rm"}, "a holds a NUL"),
        ("a == 'x'", {"a": "\ud800"}, "cannot read"),
        ("sum(a) > 1", {"a": [1, "2"]}, "takes only numbers"),
        ("sum(a) > 1", {"a": [True, True]}, "takes only numbers"),
        ("sum(a) > 5000", {"a": [5000, Decimal("1e-20")]}, "the sum has more digits"),
        ("sum(a) > 0", {"a": [2**62, 2**62]}, "the sum is too large"),
        ("1 / a > 0", {"a": 0}, "zero"),
        ("a.all(i, a.all(j, j >= 0)) || true", {"a": list(range(200))}, "10,000 steps"),
    ],
)
def test_what_cannot_be_evaluated_is_neither_true_nor_false_and_says_why(text, values, reason):
    answer = parse(text).evaluate(values)
    assert answer.value is None
    assert reason in answer.reason


def test_an_answer_cannot_be_mistaken_for_a_boolean():
    with pytest.raises(TypeError):
        bool(prose("when in doubt").evaluate({}))


@pytest.mark.parametrize(
    "text",
    ["the clerk is unsure", "fraud or abuse", "low-confidence", "over 100", "always ask Legal"],
)
def test_english_is_prose(text):
    with pytest.raises(BadCondition) as raised:
        parse(text)
    assert raised.value.prose


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a * 1.5 > 100", "double(amount)"),
        ("total(a) > 1", "'total'"),
        ("size(a) > 'x'", "(int, string)"),
        ("(" * 100 + "a" + ")" * 100, "recursion"),
        ("a > 1 && " * 500 + "b", "4,000"),
    ],
    ids=range(5),
)
def test_a_faulty_formula_is_not_prose(text, words):
    with pytest.raises(BadCondition) as raised:
        parse(text)
    assert not raised.value.prose
    assert words in str(raised.value)


def test_no_decimal_gets_under_a_ceiling_that_it_is_over():
    chance, answered = random.Random(7), 0
    for _ in range(2000):
        parts = [Decimal(2500), 2500 + Decimal(chance.randint(-9, 9)).scaleb(-chance.randrange(22))]
        answer = value("sum(parts) > 5000", parts=parts)
        assert answer in (None, sum(parts) > 5000)
        assert value("a > 2500", a=parts[1]) in (None, parts[1] > 2500)
        answered += answer is not None
    assert 500 < answered < 2000


def test_threads_share_conditions():
    def work(n):
        return value(f"sum(a.map(i, i + {n % 7})) == b", a=[n, n], b=2 * (n + n % 7) + n % 2)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(4000))) == [True, False] * 2000


@pytest.mark.parametrize(
    "text", ["a.b in {low, 'very low'}", "n > 9 OR NOT a.b NOT IN {low, very low}"]
)
def test_a_member_of_a_set_in_another_spelling_is_not_taken_to_be_outside_it(text):
    for spelling in ("Low", "low ", "VERY  LOW"):
        assert value(text, a={"b": spelling}, n=1) is None
    assert [value(text, a={"b": b}, n=1) for b in ("low", "High", 3)] == [True, False, None]
    assert value("a in {x} OR a in {X}", a="X") is True


def test_a_dotted_key_is_told_apart_from_a_path():
    assert "nested object" in parse("a.b > 1").evaluate({"a.b": 2}).reason
