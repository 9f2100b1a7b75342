from handoffs.periodic import every
from handoffs.reports import tallies


@every(3, queue="chores")
def refresh_tallies() -> None:
    tallies.refresh()
