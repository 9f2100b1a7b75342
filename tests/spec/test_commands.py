import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from roles_app.site.cli import main
from tests.harness import CHECKOUT
from tests.spec.specs import compiled, example, handoff


@pytest.fixture
def file(tmp_path):
    def write(text, name="trial.yaml"):
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return write


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_check_shows_who_owns_each_step(file):
    result = run("check", file(example("tenancy")))
    assert result.exit_code == 0
    assert "no errors, no warnings" in result.stdout
    assert "jointly owned (lettings-agent), by AO2; feeds an irreversible step" in result.stdout


def test_check_exits_1_on_an_error_and_0_on_a_warning(file):
    for body, level, status in (
        ("trigger: the agent is unsure", "warning", 0),
        ("titel: y", "error", 1),
    ):
        result = run("check", file(handoff(body)), "--json")
        (finding,) = json.loads(result.stdout)["findings"]
        assert list(finding) == ["level", "code", "line", "message"]
        assert (finding["level"], result.exit_code) == (level, status)


def test_deadline_shows_its_working_across_a_holiday(file):
    arguments = "deadline", file(example("lisbon")), "--from", "2027-12-23T16:00:00Z", "--sla"
    answer = json.loads(run(*arguments, "payroll", "--json").stdout)
    assert (answer["warn_at"], answer["due_at"]) == ("2027-12-27T10:00:00Z", "2027-12-27T13:00:00Z")
    assert answer["escalations"][1] == {"at": "2027-12-27T18:00:00Z", "to": "managers"}
    assert sum(period["seconds"] for period in answer["working"]) == 6 * 3600
    text = run(*arguments, "approve-claim").stdout
    assert "Due        Mon 2027-12-27 13:00 WET" in text
    assert "Fri 2027-12-24 is not counted" in text


def test_deadline_says_which_hours_it_takes_for_the_sites(file):
    spec = file(handoff("sla_ref: Desk - 1 h (business time)"))
    options = "--sla", "h", "--from", "2027-01-02T12:00+02:00", "--time-zone", "Asia/Tokyo"
    result = run("deadline", spec, *options, "--json")
    assert json.loads(result.stdout)["due_at"] == "2027-01-04T01:00:00Z"
    assert "09:00 to 17:00 in Asia/Tokyo" in result.stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--sla", "payrol"], "Did you mean 'payroll'?"),
        (["--sla", "payroll", "--from", "2027-01-04T09:00"], "with its offset"),
        (["--sla", "payroll", "--from", "9999-12-31T23:00Z"], "1900 to 9000"),
        (["--sla", "payroll", "--time-zone", "Mars"], "not a time zone"),
    ],
)
def test_deadline_refuses_what_it_would_have_to_guess(file, options, words):
    result = run("deadline", file(example("lisbon")), *options)
    assert (result.exit_code > 0, result.stdout) == (True, "")
    assert words in result.stderr


def test_import_prints_a_spec_and_fails_where_it_left_a_file_out(file, tmp_path):
    assert run("import", str(tmp_path)).exit_code == 1
    file("---\nname: tax-analyst\ntools: Bash\n---\n", "a.md")
    result = run("import", str(tmp_path), "--workflow", "Tax Desk")
    assert (result.exit_code, compiled(result.stdout).workflow) == (0, "tax-desk")
    assert "exceed the analyst tier" in result.stderr
    file("---\nname: b\n", "b.md")
    result = run("import", str(tmp_path))
    assert (result.exit_code, compiled(result.stdout).agent_roles) == (1, ("tax-analyst",))


def test_schema_is_json_schema_that_refuses_unknown_keys():
    schema = json.loads(run("schema").stdout)
    assert (schema["required"], schema["additionalProperties"]) == (["agent_roles"], False)
    assert "\\u0000" not in json.dumps(schema)


def test_none_of_these_commands_imports_django():
    imports = "from roles_app.site.commands import check, deadline, import_, schema"
    script = f"import sys, roles_app.site.cli\n{imports}\nprint('django' in sys.modules)"
    result = subprocess.run([sys.executable, "-c", script], cwd=CHECKOUT, capture_output=True)
    assert result.stdout == b"False\n", result.stderr
