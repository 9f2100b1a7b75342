"""Agents for grant-awards.yaml: one application, from screening to a person's signature.

HANDRAIL_KEY=... python examples/grant_awards.py [--loop]
"""

import random

from rounds import Run, main

APPLICATIONS = [
    ("Riverside Allotments", "Rainwater tanks for forty plots", 1800),
    ("Eastgate Youth Choir", "Sheet music and a keyboard", 950),
    ("Mill Lane Repair Cafe", "Tools, and safety tests for appliances", 2400),
]


def work(run: Run) -> None:
    applicant, project, asked = random.choice(APPLICATIONS)
    run.post("screener", "/runs", task=f"Assess the application of {applicant}.")
    screen(run, applicant)

    run.step("assessor", "score-application")
    run.try_step("assessor", "phone-the-applicant")  # invented, so it becomes an anomaly
    run.try_step("assessor", "pay-grant")  # another role's step
    run.try_step("paymaster", "pay-grant", amount=asked)  # nobody has awarded it yet
    scores = {"need": 4, "reach": 3, "value_for_money": 5}
    award = run.ask(
        "assessor",
        "award-grant",
        {"applicant": applicant, "project": project, "scores": scores, "amount": asked},
        recommendation={
            "outcome": "approve",
            "rationale": "It scores 12 of 15, and two quotes back the amount.",
            "confidence_band": "high",
        },
        sources=[{"name": "Application form", "confidence_band": "high"}],
    )
    pay(run, applicant, award["amount"])
    run.complete("paymaster", applicant=applicant, paid=award["amount"])


def screen(run: Run, applicant: str) -> None:
    run.tool("screener", "charity-register", name=applicant)
    run.tool("screener", "email-applicant", to="applicant@example.org", text="Please scan again.")
    accounts = {"confidence_band": "low", "income": 18_400}
    if "check-accounts" in run.step(
        "screener", "screen-application", "eligible", accounts=accounts
    ):
        run.try_step("assessor", "score-application")  # shut until a person has looked
        run.ask("screener", "check-accounts", {"applicant": applicant, "accounts": accounts})
    run.tool("screener", "case-notes", text="Registered since 2019. The accounts are a poor scan.")


def pay(run: Run, applicant: str, amount: float) -> None:
    run.try_step("paymaster", "pay-grant", amount=amount + 100)  # not what was awarded
    run.step("paymaster", "pay-grant", amount=amount)
    run.try_step("paymaster", "pay-grant", amount=amount)  # one award pays once
    text = f"Your grant of ${amount} is on its way. The agreement follows by post."
    run.tool("paymaster", "email-applicant", to="applicant@example.org", text=text)
    run.try_step("paymaster", "sign-agreement")  # a person's step
    run.ask("paymaster", "step:sign-agreement", {"applicant": applicant, "amount": amount})


if __name__ == "__main__":
    main("grant", work)
