"""Runs `cases.yaml` on the Python client and on the TypeScript one."""

import json
from decimal import Decimal
from pathlib import Path

import pytest
import yaml

from handoffs.domain import jsontext
from handoffs.models import Handoff
from handrail import Handrail, HandrailError, values
from tests.client.frameworks import RUN_ID
from tests.client.support import PATIENT, Background
from tests.typescript.driver import Thrown
from tests.typescript.people import ask_the_agent

CASES = yaml.safe_load(Path(__file__).with_name("cases.yaml").read_text())


def in_python(case, url, fields):
    payload = json.loads(case["payload"], parse_float=Decimal if case.get("decimals") else float)
    options = {"run_id": RUN_ID, "timeout": case.get("timeout")}
    if "answer" in case:
        options["on_question"] = lambda question: f"{question} {case['answer']}"
    with Handrail(url, case.get("key"), patience=case.get("patience", 60)) as client:
        send = client.check_tool if "tool" in case else client.ask
        try:
            result = send(case.get("tool") or case["kind"], payload, **options)
        except HandrailError as error:
            raise Thrown(type(error).__name__, str(error), str(error)) from error
    return values.dumps({name: getattr(result, name) for name in fields})


@pytest.mark.parametrize("language", ["Python", "TypeScript"])
@pytest.mark.parametrize("title", CASES)
def test_a_case(title, language, shop, node, flaky, web, reviewer):
    case = CASES[title]
    flaky.faults = {path: list(faults) for path, faults in case.get("faults", {}).items()}
    url = flaky.url if flaky.faults else web.url
    # With `decimals`, numbers are compared as text.
    number = str if case.get("decimals") else Decimal
    expected = json.loads(case.get("gives", "{}"), parse_float=number)

    def start(case):
        if language == "Python":
            return Background(in_python, case, url, expected)
        settings = {"url": url, "patienceMs": case.get("patience", 60) * 1000}
        settings |= {"key": case.get("key", shop.key)}
        return node.start("client.request", case, **settings)

    if case.get("tried_before"):
        start(case | {"timeout": 0}).result(PATIENT)
    request = start(case)
    for step in case.get("people", ()):
        [(act, details)] = step.items()
        if act == "ask":
            assert ask_the_agent(reviewer, *reviewer.pending(), details[0]) == details[1]
        elif act == "expire":
            reviewer.let_expire()
        else:
            reviewer.approve(**details | {"edits": jsontext.loads(details.get("edits", "{}"))})

    if "throws" in case:
        error, (name, words) = request.exception(PATIENT), case["throws"]
        assert (error.name, words in error.message) == (name, True), error
    else:
        result = json.loads(request.result(PATIENT), parse_float=number)
        assert {name: result[name] for name in expected} == expected
    assert Handoff.objects.count() == case.get("handoffs", 1)
    assert not any(flaky.faults.values())
