"""The rules of `check`. They run on a compiled spec, and never on a stored version."""

from roles_app.spec.checks.autonomy import check_autonomy
from roles_app.spec.checks.common import Checker
from roles_app.spec.checks.conduct import check_conduct
from roles_app.spec.checks.duties import check_duties
from roles_app.spec.checks.handoffs import check_handoffs
from roles_app.spec.checks.sign_offs import check_shows
from roles_app.spec.checks.stages import check_stages
from roles_app.spec.checks.steps import check_steps
from roles_app.spec.checks.teams import check_teams
from roles_app.spec.checks.tools import check_tools
from roles_app.spec.findings import Findings
from roles_app.spec.model.workflow import Spec
from roles_app.spec.schema.workflow import Workflow


def check(doc: Workflow, spec: Spec, found: Findings) -> None:
    checker = Checker(doc, spec, found)
    if not spec.workflow:
        message = "The file's name gives no name for the workflow. Add 'workflow: NAME'."
        found.error("missing-key", 1, message)
    if not doc.agent_roles:
        message = "There are no roles. Add one under 'agent_roles', with a 'role_id'."
        found.error("no-roles", doc.line("agent_roles"), message)
    handoffs = [node for role in doc.agent_roles for node in role.hitl_handoffs]
    distinct = [
        checker.distinct("role", [(r.role_id, r.line("role_id")) for r in doc.agent_roles]),
        checker.distinct("handoff", [(h.handoff_id, h.line("handoff_id")) for h in handoffs]),
        checker.distinct_in("step", doc, "steps"),
        checker.distinct_in("tool", doc, "tools"),
    ]
    # The other rules look things up by id, and would blame the wrong twin.
    if all(distinct):
        for rules in (check_handoffs, check_steps, check_tools, check_conduct, check_teams):
            rules(checker)
        check_stages(checker)
        check_autonomy(checker)
        check_shows(checker)
        check_duties(checker)
