"""A value in another type or spelling never gives "no", under any operator, function or macro."""

import random
from decimal import Decimal

import pytest
from cel_expr_python import cel
from cel_expr_python.ext import ext_strings

from roles_app.spec import idle
from roles_app.spec.cel import evaluator, values
from roles_app.spec.conditions import BadCondition, parse

# Each condition, and a value of `a.x` that makes it true.
TRUE = [
    ("a.x == true", True),
    ("!(a.x != true)", True),
    ("a.x", True),
    ("a.x ? true : false", True),
    ("a.x && true || false", True),
    ("a.x in [1001, 1002]", 1001),
    ("a.x in {1001: 'p'}", 1001),
    ("1000 < a.x", 1001),
    ("a.x + 1 == 1002", 1001),
    ("-a.x < 0", 1001),
    ("sum([a.x]) > 1000", 1001),
    ("a['x'] == 'prod'", "prod"),
    ("a.x in {prod, live}", "prod"),
    ("a.x in {'prod': 1}", "prod"),
    ("[a.x] == ['prod']", "prod"),
    ("{'k': a.x} == {'k': 'prod'}", "prod"),
    ("a.x >= 'prod' && a.x < 'q'", "prod"),
    ("a.x.contains('rod')", "prod"),
    ("a.x.startsWith('pro')", "prod"),
    ("a.x.endsWith('rod')", "prod"),
    ("a.x.matches('^pr.d$')", "prod"),
    ("matches(a.x, 'pro')", "prod"),
    ("a.x.indexOf('ro') >= 0", "prod"),
    ("a.x.lastIndexOf('ro') >= 0", "prod"),
    ("size(a.x.split('ro')) > 1", "prod"),
    ("a.x.replace('ro', '') != a.x", "prod"),
    ("a.x.trim() == 'prod'", "prod"),
    ("'prod' in a.x", ["test", "prod"]),
    ("a.x == ['prod']", ["prod"]),
    ("a.x[0] == 'prod'", ["prod"]),
    ("a.x.join(',').contains('prod')", ["prod"]),
    ("a.x.exists(i, i == 'prod')", ["test", "prod"]),
    ("a.x.all(i, i == 'prod')", ["prod"]),
    ("a.x.exists_one(i, i == 7)", [1, 7]),
    ("size(a.x.filter(i, i == true)) > 0", [True]),
    ("7 in a.x.map(i, i.n)", [{"n": 7}]),
    ("a.x.map(i, i.on == true, i.n) == [7]", [{"n": 7, "on": True}]),
    ("has(a.x.force) && a.x.force == true", {"force": True}),
    ("'force' in a.x", {"force": 1}),
    ("a.x == {'force': 1}", {"force": 1}),
]


def disguises(value):
    """The same value as a careless agent may send it, and as a lenient tool would take it."""
    if isinstance(value, list):
        yield ",".join(map(str, value))
        yield from ([*value[:-1], last] for last in disguises(value[-1]))
    elif isinstance(value, dict):
        yield {key.title(): item for key, item in value.items()}
        for key in value:
            yield from (value | {key: item} for item in disguises(value[key]) if key != "force")
    else:
        yield [value]
        if isinstance(value, str):
            yield from (value.upper(), value.title(), f" {value} ", f"{value}\n")
        else:
            yield from (str(value), str(value).lower())
            yield from [1] if value is True else []


def answer(text, x):
    return parse(text).evaluate({"a": {"x": x}}).value


@pytest.mark.parametrize(("text", "honest"), TRUE, ids=[text for text, _ in TRUE])
def test_no_disguise_turns_yes_into_no(text, honest):
    assert (answer(text, honest), answer(f"!({text})", honest)) == (True, False)
    for x in disguises(honest):
        assert answer(text, x) is not False, x
        assert answer(f"!({text})", x) is not True, x
    assert parse(text).evaluate({"a": {}}).value is None


@pytest.mark.parametrize(
    ("text", "x", "reason"),
    [
        ("a.x == true", "true", "a.x has the wrong type: '==' does not work on string and bool"),
        ("a.x == 'prod'", "pro\u200bd", "a.x differs from 'prod' only in letter case or spacing"),
        ("a.x == 'café'", "cafe\u0301", "differs from"),
        ("a.x.matches('drop')", "dr\u200bop", "matches only if"),
        ("a.x.matches('^rm ')", "\ufeff RM x", "matches only if"),
        ("a.x.matches('café')", "cafe\u0301", "matches only if"),
        ("a.x.matches('drop ')", "DROP ", "matches only if"),
        ("a.x + '!' == 'prod!'", "Prod", "differs from"),
        ("a.x > '500'", "1000", "a number that was sent as text"),
        ("double(a.x) > 100.0", "nan", "no finite number"),
        ("'prod' in a.x", {"0": "prod"}, "an object where a list is needed"),
        ("a.x.exists(i, i == 'prod')", {"0": "prod"}, "an object where a list is needed"),
        ("a.x.all(i, i != 'prod')", {"0": "prod"}, "an object where a list is needed"),
        ("a.x.exists_one(i, i == 'prod')", {"0": "prod"}, "an object where a list is needed"),
        ("size(a.x.filter(i, i == 'prod')) > 0", {"0": "prod"}, "where a list is needed"),
        ("'prod' in a.x.map(i, i.lowerAscii())", {"0": "prod"}, "where a list is needed"),
        ("a.x.all(i, i != 'prod')", {"to": ["prod"]}, "where a list is needed"),
        ("a.x.n > 5", {"n": 1, "N": 9}, "a.x.n is sent under a key that differs"),
        ("has(a.x.force)", '{"force": true}', "wrong type"),
        ("a.x > 5", None, "does not work on null"),
    ],
)
def test_the_reason_names_the_value_and_what_is_wrong(text, x, reason):
    result = parse(text).evaluate({"a": {"x": x}})
    assert (result.value, reason in result.reason) == (None, True), result.reason


@pytest.mark.parametrize(
    ("text", "x", "expected"),
    [
        ("a.x == 'prod'", "test", False),
        ("a.x == 5", Decimal("5.0"), True),
        ("a.x == true", None, False),
        ("a.x in [1, 2]", None, False),
        ("has(a.x)", None, True),
        ("a.x == 'high'", "urgent", False),
        ("a.x.contains(' rm ')", "format the disk", False),
        ("a.x.matches('(?-i)^[A-Z]+$')", "quiet", False),
        ("'y' in a", "z", False),
        ("a.x.all(key, a.x[key] < 5)", {"p": 1}, True),
        ("type(a.x) == map && a.x.all(key, key in ['p', 'q'])", {"p": "z"}, True),
        ("a.x.exists(key, key == 'p')", {"p": "z"}, True),
        ("a.x.exists(key, key == 'q')", {"p": "z"}, False),
        ("a.x.all(key, key != 'q')", {"p": 5}, True),
        (
            "timestamp(a.x) - timestamp('2027-01-01T00:00:00Z') > duration('1h')",
            "2027-01-01T02:00:00Z",
            True,
        ),
        ("duration(a.x) + duration('1m') == duration('61s')", "1s", True),
        ("timestamp(a.x).getHours('Asia/Tokyo') == 9", "2027-01-01T00:00:00Z", True),
        ("uint(a.x) + 1u == 3u && bytes('a') + b'b' == b'ab'", 2, True),
        ("type(a.x) != list || size(a.x) > 5", "everyone", True),
        ("[1].all(i, [2].all(i, i == 2) && i == a.x)", 1, True),
    ],
)
def test_an_honest_value_has_its_answer(text, x, expected):
    assert answer(text, x) is expected


@pytest.mark.parametrize(
    "text",
    [
        "a.x in {low, unknown}",
        "a.x == 'low' || a.x == 'unknown'",
        "band == 'low'",
        "'high' != band",
        "NOT band in {high, medium}",
        "[band].exists(confidence, confidence == 'low')",
    ],
)
def test_a_test_against_bands_answers_only_for_the_four(text):
    def result(band):
        return parse(text).evaluate({"a": {"x": band}, "band": band}).value

    assert (result("low"), result("high")) == (True, False)
    assert {result(odd) for odd in (None, "", "very low", Decimal("0.1"), "LOW", ["low"])} == {None}


@pytest.mark.parametrize(
    ("text", "x"),
    [
        ("a.x.p.exists(i, i in a.x.q)", {"p": [*range(9000)], "q": [*range(-100_000, 0)]}),
        ("a.x.p.exists(i, i == a.x.q)", {"p": [[1] * 300] * 9000, "q": [1] * 299 + [2]}),
        ("a.x.p.exists(i, a.x.q.contains(i))", {"p": ["b"] * 9000, "q": "a" * 500_000}),
        ("a.x.p.exists(i, size(a.x.q.lowerAscii()) == i)", {"p": [1] * 9000, "q": "a" * 500_000}),
        ("a.x.p.exists(i, sum(a.x.p) == i)", {"p": [1] * 9000}),
        ("size(a.x.replace('a', a.x)) > 1", "a" * 100_000),
        ("size(a.x.p.join(a.x.q)) > 1", {"p": [""] * 9000, "q": "a" * 500_000}),
        ("a.x.p.matches(a.x.q)", {"p": "a" * 500_000, "q": "(a|aa){1,500}b"}),
    ],
    ids=range(8),
)
def test_a_costly_condition_stops_at_its_budget(text, x):
    result = parse(text).evaluate({"a": {"x": x}})
    assert (result.value, "too long" in result.reason) == (None, True), result.reason


def test_a_condition_under_way_holds_up_no_other():
    class Interrupted(evaluator.Scope):
        def iterate(self, work):
            answers.append(answer("a.x + 1 == 2 && a.x in [1]", 1))

    answers = []
    step = evaluator.build(parse("a.all(i, i + 1 > 0)").tree)
    assert (step(Interrupted({"a": [1, 2]}, 1_000_000)), answers) == (True, [True, True])
    assert answer("a.x.all(i, i.n > 0)", [{"n": 1}] * values.MOST_ITERATIONS) is True


def test_on_plain_values_every_answer_is_that_of_standard_cel():
    chance = random.Random(5)
    forms = {
        "B": "B && B;B || B;!B;N < N;N >= N;N == N;S != S;S <= S;N in L;S in m;has(m.p);has(m.z);"
        "S.contains(S);S.startsWith(S);S.matches('a+b');L == L;L.all(i, i > N);L.exists(i, i == N);"
        "L.exists_one(i, i < N);B ? B : B;type(N) == int;m.exists(k, k == S);true;b",
        "N": "N + N;N - N;N * N;N / N;N % N;-N;size(S);L.size();L[N];m[S];m.p;m.z;S.indexOf(S);"
        "int(double(N) * 1.5);0;1;-3;n;gone",
        "S": "S + S;string(N);S.substring(N);S.replace(S, S);S.split('b').join('-');S.trim();"
        "S.charAt(N);'a';'p';'ab';s",
        "L": "L + L;L.map(i, i + N);L.filter(i, i > N);L.map(i, B, N);[N, N];[];l",
    }
    data = {"b": False, "n": 2, "s": "aab", "l": [1, 2, 3], "m": {"p": 4, "a": 0}}
    standard = cel.NewEnv(
        variables=dict.fromkeys([*data, "gone"], cel.Type.DYN),
        extensions=[ext_strings.ExtStrings()],
    )

    def expression(kind, depth):
        options = [f for f in forms[kind].split(";") if depth or not {*forms} & {*f}]
        form = chance.choice(options)
        named = form.replace("startsW", "startsw").replace("indexO", "indexo")
        parts = (f"({expression(c, depth - 1)})" if c in forms else c for c in named)
        return "".join(parts).replace("startsw", "startsW").replace("indexo", "indexO")

    answers = []
    for _ in range(500):
        text = expression("B", 3)
        try:
            ours = parse(text).evaluate(data)
        except BadCondition:
            continue
        result = standard.compile(text).eval(data=data)
        expected = result.value() if result.type() == cel.Type.BOOL else None
        if "sent as text" not in ours.reason:
            assert ours.value is expected, (text, ours.reason)
            answers.append(expected)
    assert min(map(answers.count, (True, False, None))) > 40


@pytest.mark.parametrize("line", ["A plain line.\n", "Une ligne accentuée.\n"])
def test_several_tests_of_a_long_honest_text_stay_within_the_budget(line):
    tests = (f"a.x.contains('key{n}') || a.x.matches('pin{n}+')" for n in range(6))
    assert answer(" || ".join(tests), line * 15_000) is False


@pytest.mark.parametrize(
    ("condition", "dose", "answer"),
    [
        ("dose / 10 > 2", 29, None),
        ("dose / 10 <= 2", 29, None),
        ("dose / 100 * 100 > 20", 29, None),
        ("[dose].exists(each, each / 10 > 2)", 29, None),
        ("dose / 10 > 2", 20, False),
        ("dose / 10 + 1 > 3", 19, False),
        ("dose / 10 > 2", 31, True),
        ("int(dose / 10) == 2", 29, True),
        ("double(dose) / 10.0 > 2.0", 29, True),
    ],
)
def test_a_dropped_remainder_decides_nothing(condition, dose, answer):
    assert parse(condition).evaluate({"dose": dose}).value is answer


@pytest.mark.parametrize(
    "condition",
    [
        "at > '06:00' && at < '06:01'",
        "at > '22:00' || at < '06:00'",
        "at < '00:01'",
        "at > '2027-01-01' && at < '2027-01-03'",
        "at > '2027-01-01' && at != '2027-01-02'",
    ],
)
def test_a_short_period_is_not_taken_for_none(condition):
    assert not idle.never_true(parse(condition))


@pytest.mark.parametrize(
    ("text", "x", "expected"),
    [
        ("type(a.x) == int && a.x > 5", 9.0, None),
        ("type(a.x) == double && a.x > 5", 9, None),
        ("type(a.x) in [int, double]", 9.5, True),
        ("type(a.x) != int && type(a.x) != double", 9, False),
        ("type(a.x) == int", "9", False),
    ],
)
def test_type_does_not_say_no_to_a_number_that_is_written_the_other_way(text, x, expected):
    assert answer(text, x) is expected
