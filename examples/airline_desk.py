"""An agent for airline-desk.yaml: the larger the amount, the more people must agree.

HANDRAIL_KEY=... python examples/airline_desk.py [--loop]
"""

from concurrent.futures import ThreadPoolExecutor

from rounds import Run, main

AGENT, CUSTOMER = "support-agent", "customer-5512"
LOOK_UP = {"name": "get_reservation_details", "arguments": '{"reservation_id": "Q69X3R"}'}
CONVERSATION = [
    {"role": "user", "content": "Our flight to Nairobi has moved by nine hours. Can we cancel?"},
    {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": LOOK_UP}]},
    {"role": "tool", "tool_call_id": "1", "content": '{"passengers": 3, "paid": 6178}'},
    {"role": "assistant", "content": "Yes, with a full refund of $6,178. Shall I go ahead?"},
    {"role": "user", "content": "Please do, for all three of us."},
]


def work(run: Run) -> None:
    run.tool(AGENT, "get_user_details", user_id=CUSTOMER)
    run.tool(AGENT, "send_certificate", user_id=CUSTOMER, amount=50)  # nobody is asked
    run.tool(AGENT, "send_certificate", user_id=CUSTOMER, amount="lots")  # no stage can read this
    with ThreadPoolExecutor() as pool:
        booked, cancelled = pool.submit(book, run), pool.submit(cancel, run)
    run.complete(AGENT, booked=booked.result(), cancelled=cancelled.result())


def cancel(run: Run) -> bool:
    """Sends what a reviewer needs: the refund, the conversation, and answers to their questions."""
    ruling = run.check(
        AGENT,
        "/tool-calls",
        "tool cancel_reservation",
        tool="cancel_reservation",
        arguments={"reservation_id": "Q69X3R", "reason": "The airline moved the flight"},
        facts={"refund": 6178},
        context={"messages": CONVERSATION},
        recommendation={
            "outcome": "approve",
            "rationale": "A change of over three hours earns a full refund on any fare.",
            "confidence_band": "high",
        },
        answers_questions=True,
    )
    if ruling["verdict"] != "pending":
        return ruling["verdict"] == "allow"
    knows = "It now leaves at 23:40 instead of 14:25. Nobody has checked in."
    return run.wait(AGENT, ruling["handoff"], knows=knows) is not None


def book(run: Run) -> bool:
    booking = run.tool(
        AGENT,
        "book_reservation",
        user_id=CUSTOMER,
        origin="LIS",
        destination="YUL",
        cabin="business",
        payment_methods=[
            {"payment_id": "voucher-0193", "amount": 400},
            {"payment_id": "card-7720", "amount": 950},
        ],
        total_baggages=2,
        nonfree_baggages=0,
    )
    return booking is not None


if __name__ == "__main__":
    main("airline", work)
