"""Telling the managers that a spec in use has faults which its own release did not report."""

from urllib.parse import quote

from handoffs.actions.alerts import raise_alert, resolve_alerts
from handoffs.models import Alert
from roles_app.queries.specs import faults_in_use

ALERT = "spec_faults"
MOST_LISTED = 5


def alert_on_faults() -> None:
    for workflow, faults in faults_in_use().items():
        listed = ", ".join(f"{f.code} on line {f.line}" for f in faults[:MOST_LISTED])
        more = f" and {len(faults) - MOST_LISTED} more" if faults[MOST_LISTED:] else ""
        message = (
            f"The spec of {workflow} is still in use, and needs mending: {listed}{more}. "
            "`handrail doctor` says what to write."
        )
        raise_alert(ALERT, about=workflow, message=message, link=f"/workflows/{quote(workflow)}/")


def resolve_fault_alert(workflow: str) -> None:
    resolve_alerts(Alert.objects.filter(key=f"{ALERT}:{workflow}"))
