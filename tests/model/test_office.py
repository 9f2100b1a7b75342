"""Generated histories in which time passes go through the real gate and `reference/office.py`."""

import json
from collections import Counter
from itertools import count
from random import Random

import pytest

from handoffs import clock
from handoffs.actions.sweeping import sweep
from handoffs.models import Handoff
from tests import cast
from tests.gate.helpers import Bot, ok, vote
from tests.model import office_histories
from tests.model.evaluator import check, seeds
from tests.model.office_histories import IDS, PEOPLE
from tests.model.playing import MINUTE, agree, instant, minute_of
from tests.model.reference.cases import accepts
from tests.model.reference.office import MANAGER, Office

DURATIONS = {"within", "max_hold", "expire_after", "after", "undo_window"}
_workflows = count()


def with_units(spec):
    def convert(keys):
        return {key: f"{value} min" if key in DURATIONS else value for key, value in keys.items()}

    return json.loads(json.dumps(spec), object_hook=convert)


def name(email):
    return email and email.split("@")[0]


class Site:
    """Has a method for each of the model's."""

    def __init__(self, api, spec, people):
        self.workflow, self.people, self.manager = (
            f"office-{next(_workflows)}",
            people,
            people[MANAGER],
        )
        self.ids, self.last = {}, None
        self.apply(spec)
        self.bot = Bot(api, self.workflow, "worker")
        for person in people:
            self.back(person)

    def state(self):
        sweep()
        listed = ok(self.manager.get("/handoffs", workflow=self.workflow, limit=200))["items"]
        self.seen = {handoff["id"]: handoff for handoff in listed}
        return {number: summary(self.seen[id]) for number, id in self.ids.items()}

    def told(self, response):
        self.last = response.text
        return {2: "ok", 4: "refused", 5: "failed"}[response.status_code // 100]

    def do(self, person, number, verb, **body):
        return self.told(self.people[person].post(f"/handoffs/{self.ids[number]}/{verb}", body))

    def ask(self, number, run, payload, shown, revises, **fields):
        ticket, file, said = shown
        fields["context"] = {"ticket": ticket, "messages": [{"role": "user", "content": f"{said}"}]}
        if file:
            upload = self.bot.post("/attachments", files={"file": ("plan.txt", file.encode())})
            fields["attachments"] = [ok(upload, 201)["id"]]
        hearing = payload["hearing"] and instant(payload["hearing"]).isoformat()
        fields |= {"payload": payload | {"hearing": hearing}, "revises": self.ids.get(revises)}
        answer = self.bot.send("/handoffs", run_id=run, **fields)
        if self.told(answer) == "refused":
            return "refused"
        if answer.status_code == 201:
            self.ids[number] = answer.data["id"]
        return next(n for n, id in self.ids.items() if id == answer.data["id"])

    def cancel(self, number):
        self.told(self.bot.post(f"/handoffs/{self.ids[number]}/cancel"))

    def resume(self, number):
        self.told(answer := self.bot.resume(self.ids[number]))
        if not (resume := answer.data.get("resume")):
            return None
        hearing = minute_of(resume["payload"]["hearing"])
        return resume["branch"], resume["payload"] | {"hearing": hearing}

    def vote(self, number, person, outcome, edits):
        id = self.ids[number]
        said = {"rationale": "Looked at it", "edits": edits, "digest": self.seen[id]["digest"]}
        return self.told(vote(self.people[person], id, outcome, **said))

    def withdraw(self, number, person):
        return self.do(person, number, "withdraw", reason="A slip")

    def question(self, number, person):
        return self.do(person, number, "questions", text="Why?")

    def answer(self, number):
        id = self.ids[number]
        path = f"/handoffs/{id}/questions/{self.seen[id]['question']['id']}/answer"
        ok(self.bot.post(path, {"text": "Because."}))

    def hold(self, number, person, minutes):
        return self.do(person, number, "hold", reason="A survey", until=after(minutes))

    def end_hold(self, number):
        self.told(self.manager.request("DELETE", f"/handoffs/{self.ids[number]}/hold"))

    def extend(self, number, person, minutes):
        return self.do(person, number, "extend", reason="Asked for", by=f"{minutes} min")

    def away(self, person, minutes, cover):
        body = {"until": after(minutes), "cover": cover and f"{cover}@example.org"}
        return self.told(self.people[person].post("/me/away", body))

    def back(self, person):
        self.people[person].request("DELETE", "/me/away").raise_for_status()

    def wait(self, minutes):
        """The clock is the model's."""

    def apply(self, spec):
        cast.apply(json.dumps(with_units(spec) | {"workflow": self.workflow}))


def after(minutes):
    return (clock.now() + minutes * MINUTE).isoformat()


def summary(handoff):
    if handoff["status"] != "pending":
        origin = (handoff["decision"] or {}).get("decision_origin", "")
        return [handoff["status"], origin.replace("human-override", "person")]
    if handoff["final_at"]:
        return ["closing", minute_of(handoff["final_at"])]
    return {
        "by": sorted(name(email) for stage in handoff["stages"] for email in stage["by"]),
        "teams": sorted(handoff["teams"]),
        "holder": name(handoff["claimed_by"]),
        "due": minute_of(handoff["due_at"]),
        "breached": bool(handoff["breached_at"]),
        "question": bool(handoff["question"]),
    }


@pytest.fixture
def play_office(api, settings):
    settings.DOWNTIME_SECONDS = 10**7  # The sweep runs only after each event.
    people = {
        person: api(cast.make_user(f"{person}@example.org", *teams, is_manager=person == MANAGER))
        for person, teams in PEOPLE.items()
    }

    def play(seed):
        spec = office_histories.spec(rng := Random(seed))
        model, site = Office(spec, PEOPLE), Site(api, spec, people)

        def draw(number):
            return office_histories.draw(rng, model, spec, number)

        try:
            past = agree(model, site, draw, 70, seed=seed, spec=spec)
        finally:  # So that later histories do not sweep them.
            Handoff.objects.update(next_at=None)
        return past + [("end", case.origin or case.status) for case in model.cases.values()]

    return play


def test_the_office_and_the_model_agree_after_each_event(play_office):
    seen = Counter((name, str(answer)) for seed in seeds(8) for name, answer in play_office(seed))
    print(seen)
    assert all(seen["end", how] for how in ("person", "fallback", "expired"))
    for event in "vote", "withdraw", "question", "hold", "extend":
        assert min(seen[event, "ok"], seen[event, "refused"]) > 0, event


def test_law_7_check_refuses_just_the_outcomes_that_are_unclear():
    spec = office_histories.spec(Random(0))
    written = spec["agent_roles"][0]["hitl_handoffs"][0]
    written.pop("on_expiry", None)
    for id in IDS:
        for said in office_histories.SAID:
            written["outcomes"] = [{"id": "yes", "accepts": True}, outcome := {"id": id} | said]
            codes = {error.code for error in check(with_units(spec)).errors}
            unclear = {"unclear-outcome"} if accepts(outcome) is None else set()
            assert codes == unclear, f"seed: none, {outcome}"
