from handoffs.periodic import every
from handoffs.reports import summaries, tallies


@every(3, queue="chores")
def refresh_tallies() -> None:
    tallies.refresh()


@every(60, queue="chores")
def send_weekly_summary() -> None:
    summaries.send_weekly_summary()
