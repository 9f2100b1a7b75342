"""A stored spec compiles to the same thing, and gets the same answers, until the format is raised.

To change either on purpose, add one to FORMAT in roles_app/spec/storing.py, run

    UPDATE_GOLDEN=1 ./run test tests/upgrade/test_golden.py -s

and read what it prints. A new case or a new spec needs only that command.
"""

import json
import os

import pytest
import yaml

from handoffs.accounts.models import Team
from handoffs.domain import jsontext
from handoffs.queries.kinds import kinds_of
from roles_app.queries.specs import spec_of
from roles_app.spec import storing
from tests.cast import make_agent, make_user
from tests.upgrade.stored import store_source
from tests.upgrade.support import HERE, differences

CASES = yaml.safe_load((HERE / "cases.yaml").read_text())
SPECS = sorted(path.stem for path in (HERE / "specs").glob("*.yaml"))
UPDATE = "UPDATE_GOLDEN=1 ./run test tests/upgrade/test_golden.py -s"
PATHS = {"tool": "/tool-calls", "step": "/steps", "to": "/delegations", "kind": "/handoffs"}


def stored(name):
    return store_source(name, (HERE / "specs" / f"{name}.yaml").read_text())


def read_golden(file):
    path = HERE / "golden" / file
    return json.loads(path.read_text()) if path.exists() else {"format": None, "golden": {}}


def compare_with_golden(file, today, changes=()):
    saved = read_golden(file)
    changed = "\n".join(dict.fromkeys([*differences(saved["golden"], today), *changes]))
    if saved["format"] == storing.FORMAT:
        assert not changed, (
            f"Stored specs would change their meaning with nothing on the record:\n{changed}\n"
            f"If that is meant, add one to FORMAT in roles_app/spec/storing.py and run: {UPDATE}"
        )
    if os.environ.get("UPDATE_GOLDEN"):
        print(f"\n{file}:\n{changed or 'Nothing that it held has changed.'}")
        text = in_lines({"format": storing.FORMAT, "golden": today}, depth=4)
        (HERE / "golden" / file).write_text(f"{text}\n")
    else:
        outdated = saved["format"] != storing.FORMAT or saved["golden"].keys() != today.keys()
        assert not outdated, f"{file} is out of date. Run: {UPDATE}"


def in_lines(value, depth, indent=""):
    """JSON with a line for each role, kind, step or answer, so that a diff is short."""
    flat = json.dumps(value, ensure_ascii=False)
    if not depth or not isinstance(value, dict | list) or len(flat) < 160:
        return flat
    inner = f"{indent} "
    if isinstance(value, list):
        rows, ends = [in_lines(item, 0) for item in value], "[]"
    else:
        rows = [f"{json.dumps(k)}: {in_lines(v, depth - 1, inner)}" for k, v in value.items()]
        ends = "{}"
    return ends[0] + ",".join(f"\n{inner}{row}" for row in rows) + f"\n{indent}{ends[1]}"


@pytest.mark.parametrize("name", SPECS)
def test_a_stored_spec_and_its_kinds_compile_to_what_they_did(db, name):
    version = stored(name)
    spec, file = spec_of(version.id), f"{name}.spec.json"
    kinds = [kind.rules for roles in kinds_of(version.id).values() for kind in roles.values()]
    assert sorted(map(jsontext.dumps, kinds)) == sorted(map(jsontext.dumps, spec.kinds))

    saved, changes = read_golden(file), []
    if saved["format"] == storing.FORMAT:
        # A new field needs no new format if its default is right for what is already stored.
        loaded = storing.from_json(json.dumps(saved["golden"]))
        pair = [json.loads(storing.to_json(each)) for each in (loaded, spec)]
        if loaded != spec:
            changes = [*differences(*pair)] or ["It has an entry that the stored spec lacks."]
    compare_with_golden(file, json.loads(storing.to_json(spec)), changes)


@pytest.mark.parametrize("name", SPECS)
def test_the_gate_answers_as_it_did(api, name):
    stored(name)
    teams = Team.objects.values_list("slug", flat=True)
    people = [api(make_user(f"{n}@example.org", *teams, is_manager=True)) for n in range(4)]
    answers = {}
    for role, cases in CASES[name].items():
        agent = api(make_agent(role, name, [role]))
        for case, calls in cases.items():
            run = case.replace(" ", "-")
            answers[f"{role}: {case}"] = [answer(agent, people, run, **call) for call in calls]
    compare_with_golden(f"{name}.answers.json", answers)


def answer(agent, people, run, *, vote=None, result=None, complete=False, **body):
    """One call's answer as a line of text, without the wording, ids and times."""
    if complete:
        return gist(agent.post(f"/runs/{run}/completion", {}), "status")
    path = next(path for key, path in PATHS.items() if key in body)
    response = agent.post(path, {"run_id": run, **body})
    said = [gist(response, "verdict", "runs", "status")]
    if response.is_error:
        return said[0]
    if result is not None and response.data["verdict"] == "allow":
        said.append(gist(agent.post(f"/steps/{response.data['id']}/result", result), "owes"))
    if id := response.data["id" if "kind" in body else "handoff"]:
        said.append(gist(people[0].get(f"/handoffs/{id}"), "kind", "teams"))
        if vote:
            said += decide(f"/handoffs/{id}", agent, people, vote)
    return " -> ".join(said)


def decide(path, agent, people, vote):
    for person in people:
        digest = person.get(path).data["digest"]
        response = person.post(f"{path}/decision", {**vote, "digest": digest})
        yield gist(response, "status", "teams")
        if response.is_error or response.data["status"] != "pending":
            break
    resume = agent.post(f"{path}/resume").data.get("resume")
    yield f"resumes {resume['branch']} {jsontext.dumps(resume['payload'])}" if resume else "stops"


def gist(response, *fields):
    data = response.data
    if response.is_error:
        return f"{response.status_code} {data['code']}"
    usual = (None, True)
    return " ".join(f"{k}={data[k]}" for k in (*fields, "code") if data.get(k) not in usual)
