import json
import re

import jsonschema_rs
import pytest

from handoffs.domain import jsontext
from roles_app.spec import conditions, reader, restore
from roles_app.spec.findings import Findings
from roles_app.spec.schema.base import Node
from roles_app.spec.schema.workflow import Workflow
from tests.spec.specs import EXAMPLES, MANUAL, report

ROWS = re.findall(r"^\| `(.+)` \| `(\{.*\})` \| (.+) \|$", MANUAL, re.MULTILINE)


@pytest.mark.parametrize("text", EXAMPLES, ids=range(len(EXAMPLES)))
def test_each_example_passes_with_no_finding_and_fits_the_json_schema(text):
    result = report(text)
    assert result.findings == ()
    assert restore(result.source, name="trial") == result.spec
    schema = jsonschema_rs.validator_for(Workflow.model_json_schema())
    schema.validate(json.loads(jsontext.encode(reader.read(text, Findings()))))


def test_the_table_of_conditions_is_true():
    assert len(ROWS) >= 10
    words = {True: "true", False: "false", None: "cannot be evaluated"}
    for text, values, result in ROWS:
        assert words[conditions.parse(text).evaluate(jsontext.loads(values)).value] == result, text


def test_every_key_is_in_the_manual():
    keys = {key for node in Node.__subclasses__() for key in node.keys()}  # noqa: SIM118
    assert [key for key in keys if not re.search(f"`{key}[`:]|[{{ ]{key}: ", MANUAL)] == []
