"""Made-up permit applications, as requests for `POST /handoffs`. No place or case here is real."""

from collections.abc import Callable
from random import Random
from typing import Any

Request = dict[str, Any]

STREETS = [
    "Alder Street", "Mill Race Road", "Quarry Lane", "Heron Way", "Foundry Avenue", "Orchard Close",
    "Levee Road", "Station Parade", "Juniper Court", "Old Ferry Road", "Kiln Street", "Marsh End",
]  # fmt: skip
DOCUMENTS = [
    "a site plan drawn to scale", "proof of ownership", "the contractor's licence number",
    "an erosion control plan", "a tree survey", "the signed fee statement",
]  # fmt: skip
PROJECTS = ["New driveway", "Car park extension", "Rear extension", "Loading bay", "Sports court"]
CHARITIES = ["the food bank", "the library trust", "the youth rowing club", "the animal shelter"]


def _address(random: Random) -> str:
    return f"{random.randint(2, 480)} {random.choice(STREETS)}"


def _advice(random: Random, outcome: str, rationale: str, *sources: str) -> Request:
    band = random.choices(["high", "medium", "low"], [6, 3, 1])[0]
    bands = ["high", band]
    return {
        "recommendation": {"outcome": outcome, "rationale": rationale, "confidence_band": band},
        "sources": [{"name": n, "confidence_band": b} for n, b in zip(sources, bands, strict=True)],
    }


def letter(random: Random, application: str) -> Request:
    address, missing = _address(random), random.sample(DOCUMENTS, random.randint(1, 3))
    text = (
        f"Dear applicant,\n\nThank you for application **{application}**, for {address}. "
        "Before we can assess it, please send us:\n\n"
        + "".join(f"- {document}\n" for document in missing)
        + "\nWe will keep your application open for 30 days.\n\nThe permit office"
    )
    payload = {"application": application, "address": address, "missing": missing, "letter": text}
    why = "The checklist asks for these, and none of the uploaded files is one of them."
    advice = _advice(random, "approve", why, "Application checklist", "Uploaded files")
    return {"kind": "approve-letter", "payload": payload, **advice}


def refund(random: Random, application: str) -> Request:
    fee, day = random.choice([85, 140, 225, 410, 1260]), random.randint(1, 25)
    twice = random.random() < 0.6
    payments = [
        {"receipt": f"R-{random.randint(10000, 99999)}", "paid_on": f"2026-11-{day + n:02}",
         "method": random.choice(["card", "bank transfer"]), "amount": fee}
        for n in range(1 + twice)
    ]  # fmt: skip
    reason = "The fee was paid twice." if twice else "The application was withdrawn before review."
    payload = {"application": application, "amount": fee, "reason": reason, "payments": payments}
    why = "The ledger shows the payments below, and nothing else is owed on this application."
    advice = _advice(random, "approve", why, "Fee ledger", "Applicant's message")
    return {"kind": "refund-fee", "payload": payload, **advice}


def waiver(random: Random, application: str) -> Request:
    payload = {
        "application": application,
        "organisation": random.choice(CHARITIES),
        "contact": "treasurer@example.org",
        "amount": random.choice([410, 780, 1260]),
        "grounds": "A registered charity, repairing storm damage to a building open to the public.",
    }
    why = "The fee schedule waives repair permits for charities, and the registration is current."
    advice = _advice(random, "approve", why, "Fee schedule", "Charity register")
    return {"kind": "waive-fee", "payload": payload, **advice}


def drainage(random: Random, application: str) -> Request:
    paving, flow = random.randint(60, 900), random.uniform(4, 30)
    change = random.choice([0.86, 0.93, 0.98, 1.07])
    payload = {
        "application": application,
        "address": _address(random),
        "project": random.choice(PROJECTS),
        "site": {
            "added_paving_m2": paving,
            "soil": random.choice(["clay", "sandy loam", "silt"]),
            "distance_to_creek_m": random.randint(15, 400),
            "in_flood_zone": random.random() < 0.2,
        },
        "runoff": [
            {"storm": storm, "before": round(flow * k, 1), "after": round(flow * k * change, 1)}
            for storm, k in [("2-year", 1), ("10-year", 1.6), ("100-year", 2.7)]
        ],
        "permit_terms": {"detention_m3": round(paving * 0.04), "inspect_before_paving": True},
    }
    outcome, why = "approve", "The detention tank keeps the peak below today's in every storm."
    if change > 1:
        outcome, why = "visit", "The peak rises by 7%, but the soil map may be wrong for this plot."
    advice = _advice(random, outcome, why, "Runoff model", "County soil map")
    return {"kind": "review-drainage", "payload": payload, **advice}


def closure(random: Random, application: str) -> Request:
    road, *detour = random.sample(STREETS, 3)
    cause = random.choice(["burst water main", "fallen tree", "collapsed culvert", "gas leak"])
    payload = {"road": road, "cause": cause, "hours": random.choice([2, 4, 12]), "detour": detour}
    why = "The crew on site reports both lanes blocked, and the detour has no other works on it."
    advice = _advice(random, "approve", why, "Roadworks calendar", "Crew's report")
    return {"kind": "close-road", "payload": payload, "priority": "urgent", **advice}


Case = Callable[[Random, str], Request]
WEIGHTS: dict[Case, int] = {letter: 36, refund: 28, drainage: 26, waiver: 6, closure: 4}


def make(random: Random, case: Case | None = None) -> Request:
    case = case or random.choices(list(WEIGHTS), list(WEIGHTS.values()))[0]
    application = f"P-{random.randint(100000, 999999)}"
    priority = random.choices(["normal", "high", "low"], [8, 1, 1])[0]
    usual = {"run_id": application, "priority": priority, "answers_questions": True}
    return usual | case(random, application)
