"""An agent for airline-desk.yaml: the larger the amount, the more people must agree.

HANDRAIL_KEY=... python examples/airline_desk.py [--loop]
"""

from rounds import Run, main

AGENT, CUSTOMER = "support-agent", "customer-5512"


def work(run: Run) -> None:
    run.tool(AGENT, "get_user_details", user_id=CUSTOMER)
    run.tool(AGENT, "send_certificate", user_id=CUSTOMER, amount=50)  # nobody is asked
    run.tool(AGENT, "send_certificate", user_id=CUSTOMER, amount="lots")  # no stage can read this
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
    run.complete(AGENT, booked=booking is not None)


if __name__ == "__main__":
    main("airline", work)
