"""From a spec as written to a `Spec`.

The compiler always finishes. It reports what it cannot resolve, and compiles that to something
which allows nothing, so that a stored version opens under any later checks.
"""

from collections.abc import Iterator

from handoffs.domain.kinds import ID, Rules, humanize
from roles_app.spec import notation
from roles_app.spec.compiler import reserved
from roles_app.spec.compiler.common import unique
from roles_app.spec.compiler.kinds import compile_handoffs
from roles_app.spec.compiler.roles import compile_roles
from roles_app.spec.compiler.slas import SlaBook
from roles_app.spec.compiler.steps import compile_steps
from roles_app.spec.findings import Findings
from roles_app.spec.model.roles import Role
from roles_app.spec.model.tools import Tool
from roles_app.spec.model.workflow import Spec
from roles_app.spec.schema.workflow import Workflow


def workflow_id(file_name: str) -> str:
    return file_name if ID.fullmatch(file_name) else notation.slug(file_name)[:100]


def compile_spec(doc: Workflow, name: str, found: Findings) -> Spec:
    workflow = doc.workflow or workflow_id(name)
    book = SlaBook(doc, found)
    handoffs = compile_handoffs(doc, book, found)
    declared = {kind.id: kind for kind, _ in handoffs}
    triggers = {trigger.kind: trigger for _, trigger in handoffs}
    roles = compile_roles(doc, declared, triggers, book, found)
    named_teams = set(book.teams)
    steps = compile_steps(doc, list(triggers.values()), book)
    anomaly, finding = reserved.anomaly_kind(book.oversight), reserved.finding_kind(book.oversight)
    kinds = [
        *declared.values(),
        *(kind for role in roles.values() for kind in _reserved_kinds(role)),
        *(step.kind for step in steps.values() if step.kind),
        anomaly,
        finding,
    ]
    return Spec(
        workflow=workflow,
        name=notation.squeeze(doc.name) or humanize(workflow),
        description=doc.description,
        teams=book.teams,
        reserved_teams=tuple(team for team in book.teams if team not in named_teams),
        calendars=book.calendars,
        slas=book.slas,
        oversight=book.oversight,
        kinds=tuple({(kind.role, kind.id): kind for kind in kinds}.values()),
        triggers=triggers,
        anomaly_kind=anomaly,
        finding_kind=finding,
        roles=roles,
        steps=steps,
        tools={
            tool.id: Tool(
                id=tool.id,
                name=tool.name,
                description=tool.description,
                effect=tool.effect,
                targets=None if tool.targets is None else unique(tool.targets),
                operations=None if tool.operations is None else unique(tool.operations),
            )
            for tool in doc.tools
        },
        questions={question: role.id for role in roles.values() for question in role.owns},
        completion_owner=doc.completion_owner,
        default_role=doc.default_role,
        max_depth=doc.max_depth,
    )


def _reserved_kinds(role: Role) -> Iterator[Rules]:
    yield from (rule.kind for rule in role.tool_rules if rule.kind and rule.runs)
    yield from (rule.kind for rule in role.delegation.rules if rule.kind)
    yield from (rule.review_sample.kind for rule in role.tool_rules if rule.review_sample)
    if role.confirmation_kind:
        yield role.confirmation_kind
