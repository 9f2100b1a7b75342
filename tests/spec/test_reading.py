import json
from decimal import Decimal

import pytest

from roles_app.spec import Unreadable, load, reader, restore
from roles_app.spec.findings import Findings
from tests.spec.specs import EXAMPLES, compiled, errors, example, handoff, report, role, tools

SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "blank lines and comments": lambda text: text.replace("\n", "  # é\n\n"),
    "markers": lambda text: f"%YAML 1.1\n---\n{text}...\n---\n",
    "no last newline": str.rstrip,
    "json": lambda text: json.dumps(reader.read(text, Findings()), indent="\t", sort_keys=True),
}


def read(text):
    return reader.read(text, Findings())


@pytest.mark.parametrize("how", SAVED_AS)
def test_the_way_that_a_file_is_saved_does_not_change_its_meaning(how):
    for text in EXAMPLES:
        saved = load(SAVED_AS[how](text).encode(), name="trial")
        assert saved.findings == ()
        assert saved.spec.digest == compiled(text).digest


def test_case_and_spacing_of_values_and_units_do_not_matter():
    text = example("stockroom")
    typed = text.replace("human-approval", "Human Approval").replace("blocked", "BLOCKED")
    typed = typed.replace("Purchasing - 2 h", "Purchasing—120MIN").replace("10 min", "600 Seconds")
    assert compiled(typed).digest == compiled(text).digest


@pytest.mark.parametrize("directive", ["", "%YAML 1.1\n---\n", "%YAML 1.2\n---\n"])
def test_scalars_follow_yaml_1_2_whatever_the_directive(directive):
    text = "[NO, on, 18:00, 2027-02-30, 1_000, 010, 0x1f, 1e3, ~, TRUE, '1', !!str 2, 0.10]"
    assert read(directive + text) == [
        *("NO", "on", "18:00", "2027-02-30", "1_000", 10, 31, 1000, None, True, "1", "2"),
        Decimal("0.10"),
    ]


def test_a_number_keeps_every_digit():
    spec = compiled(handoff("answers: [{name: n, schema: {maximum: 12345678901234567.89}}]"))
    assert spec.kinds[0].answers[0].schema == {"maximum": Decimal("12345678901234567.89")}
    assert compiled(role("version: 1.10")).roles["a"].card.version == "1.10"


def test_json_with_an_escaped_emoji_is_read():
    value = {"a": "😀", "b": "\\ud83d\\ude00"}
    assert read(json.dumps(value)) == value


def test_own_keys_win_over_merged_ones_and_duplicates_beside_a_merge_are_errors():
    assert read("a: &a {x: 1, y: 1}\nb: {y: 2, <<: *a}")["b"] == {"x": 1, "y": 2}
    twice = role("metadata:\n  a: &a {x: 1}\n  b: {<<: *a, y: 1, y: 2}")
    assert errors(twice) == ["duplicate-key"]


def test_aliases_cannot_expand_or_nest_without_bound():
    wide = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    assert errors(f"a0: &a0 [x]\n{wide}") == ["too-large"]
    deep = "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(500))
    assert errors(f"a0: &a0 [x]\n{deep}") == ["too-deep"]
    assert errors("a: &a [*a]") == ["syntax"]
    assert errors("[" * 500_000) == ["too-deep"]


@pytest.mark.parametrize(
    ("data", "code", "line", "words"),
    [
        (b"", "not-a-spec", 1, "empty"),
        (b"- a\n", "not-a-spec", 1, "a list"),
        (b"a: 1\nb: caf\xe9\n", "encoding", 2, "Save it as UTF-8"),
        ("a: 1".encode("utf-16"), "encoding", 1, "Save it as UTF-8"),
        ("é: é\né2: é\nb: \x07".encode(), "encoding", 3, "control character"),
        (b'a: 1\nb: "\\0"', "encoding", 2, "NUL"),
        (b"a:\n\t- b\n", "syntax", 2, "not tabs"),
        (b"```yaml\na: 1\n```\n", "syntax", 1, "Markdown"),
        ("a:\xa01\nb: 2\n".encode(), "syntax", 2, "Line 1 has a no-break space"),
        (b"a: 1\nb: c: d\n", "syntax", 2, "in quotes"),
        (b"a: [1, 2\nb: 3\n", "syntax", 2, "starts on line 1"),
        (b"a: 1\ndeny_when: !has(x.y)\n", "syntax", 2, "in quotes"),
        (b"a: !!python/object/apply:os.getcwd []\n", "syntax", 1, "tag"),
        (b"a: 1\n---\nb: 2\n", "syntax", 3, "second document"),
        (b"[a]: 1\n", "syntax", 1, "plain text"),
        (b"#" * (1024 * 1024 + 1), "too-large", 1, "1,048,576"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_gets_one_finding_with_its_cause(data, code, line, words):
    (finding,) = load(data, name="trial").findings
    assert (finding.level, finding.code, finding.line) == ("error", code, line)
    assert words in finding.message


def test_a_misspelt_key_or_value_is_one_error_that_suggests_the_right_one():
    text = tools("mail blocked")
    for wrong, right in (("invocaton_rule", "invocation_rule"), ("blokced", "blocked")):
        (finding,) = report(text.replace(right, wrong)).findings
        assert f"Did you mean '{right}'?" in finding.message
        assert wrong in text.replace(right, wrong).splitlines()[finding.line - 1]


def test_a_misspelt_key_is_an_error_even_with_no_value():
    assert errors(role("tool_authorites:")) == ["unknown-key"]
    assert errors(role("tool_authorities:")) == []


def test_a_message_never_carries_a_control_character():
    (finding,) = report(role('"\\e[2J": 1')).findings
    assert "\\x1b[2J" in finding.message


def test_the_workflow_is_named_after_the_file_unless_it_names_itself():
    assert load(role().encode(), name="Permits (new)").spec.workflow == "permits-new"
    assert load(role(top="workflow: mine").encode(), name="other").spec.workflow == "mine"
    assert not load(role().encode(), name="???").ok


def test_a_stored_version_opens_whatever_the_checks_say_and_its_faults_allow_nothing():
    text = tools("pay auto, deny_when: 'amount >', retired_key: 1", keys="edges: [nobody]")
    assert not report(text).ok
    restored = restore(text, name="trial").roles["a"]
    assert restored.tool_rule("pay").deny_when.evaluate({"amount": 1}).value is None
    assert restored.targets == ()
    with pytest.raises(Unreadable):
        restore("not a spec", name="trial")
