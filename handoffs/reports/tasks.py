from handoffs.periodic import every
from handoffs.reports import rollups, summaries


@every(3, queue="chores", follows_changes=True)
def refresh_rollups() -> None:
    rollups.refresh()


@every(60, queue="chores")
def send_weekly_summary() -> None:
    summaries.send_weekly_summary()
