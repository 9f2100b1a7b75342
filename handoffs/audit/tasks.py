from handoffs.audit.chain import seal_events
from handoffs.audit.erasure import apply_retention
from handoffs.periodic import every


@every(2, queue="chores")
def seal() -> None:
    seal_events()


@every(600, queue="chores")
def erase_expired() -> None:
    apply_retention()
