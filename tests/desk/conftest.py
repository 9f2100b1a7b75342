"""A second workflow for these pages, and its people."""

import pytest

from tests.cast import apply, make_agent, make_user
from tests.desk.travel import TRAVEL

WORKS = """
workflow: works
calendars:
  office:
    time_zone: America/Chicago
    hours: {mon-fri: ["08:00-12:00", "13:00-17:00"]}
    holidays: {dates: [2027-03-08]}
slas:
  engineers:
    team: engineers
    within: 4 h
    calendar: office
    escalate: [{after: 0 s, to: finance-leads}]
  quick:
    team: engineers
    within: 2 s
    escalate: [{after: 0 s, to: finance-leads}]
steps:
  - {id: survey, class: deterministic}
  - {id: route, class: deterministic}
  - {id: order, class: deterministic}
  - {id: demolish, class: deterministic, irreversible: true}
agent_roles:
  - role_id: planner
    owned_units: [survey, order, demolish]
    hitl_handoffs:
      - handoff_id: anything
        payload_to_human:
          - {name: data, editable: true}
          - {name: fixed, optional: true}
          - {name: note, display: markdown, editable: true, optional: true}
          - {name: patch, display: diff, optional: true}
          - {name: page, display: link, optional: true}
          - {name: site.depth, schema: {type: number}, editable: true, optional: true}
        resume_branch: order
        sla_ref: engineers
      - handoff_id: order-parts
        title: "Order parts for {site}"
        payload_to_human:
          - site
          - name: parts
            editable: true
            schema:
              type: array
              items:
                type: object
                required: [name, count]
                properties: {name: {type: string}, count: {type: integer, maximum: 100}}
        resume_branch: order
        sla_ref: engineers
      - handoff_id: inspect
        payload_to_human: [site]
        answers:
          - {name: safe, schema: {type: boolean}}
          - {name: grade, schema: {enum: [1, 2, "2"]}}
          - {name: revisit, schema: {type: string, format: date}, optional: true}
          - name: faults
            optional: true
            schema:
              $defs: {fault: {properties: {metres: {anyOf: [{type: number}, {type: "null"}]}}}}
              items: {$ref: "#/$defs/fault"}
          - {name: readings, schema: {type: object}, optional: true}
        resume_branch: order
        sla_ref: engineers
      - handoff_id: demolish
        title: "Demolish {site}"
        payload_to_human: [site, {name: floors, editable: true}]
        outcomes: [{id: approve, label: Demolish it}, {id: reject, accepts: false}]
        resume_branch: demolish
        sla_ref: engineers
      - handoff_id: leak
        title: "Leak at {site}"
        payload_to_human: [site]
        resume_branch: order
        sla_ref: quick
  - role_id: router
    owned_units: [route]
    owned_branches:
      - {node_id: route, condition_id: by-road}
      - {node_id: route, condition_id: by-rail}
    hitl_handoffs:
      - handoff_id: pick-route
        payload_to_human: [site]
        resume_branch: route
        sla_ref: engineers
"""


@pytest.fixture
def planner(db):
    apply(WORKS)
    return make_agent("works-bot", "works", ["planner", "router"])


@pytest.fixture
def engineer(planner):
    return make_user("engineer@example.org", "engineers")


@pytest.fixture
def bot(db):
    apply(TRAVEL)
    return make_agent("travel-bot", "travel", ["helper"])


@pytest.fixture
def checker(bot):
    return make_user("checker@example.org", "clerks")


@pytest.fixture
def signer(bot):
    return make_user("signer@example.org", "leads")
