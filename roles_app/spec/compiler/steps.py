"""The step inventory, with each step's ownership (AO1-AO4) and gates (`always` and AO5)."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from handoffs.domain.slas import Sla
from roles_app.spec.compiler import reserved
from roles_app.spec.compiler.common import named, unique
from roles_app.spec.compiler.slas import SlaBook
from roles_app.spec.model.workflow import Step, Trigger
from roles_app.spec.schema import workflow as written


def compile_steps(
    doc: written.Workflow, triggers: Sequence[Trigger], book: SlaBook
) -> dict[str, Step]:
    inventory = _Inventory(doc, triggers, book)
    return {id: inventory.step(node) for id, node in inventory.nodes.items()}


class _Inventory:
    def __init__(self, doc: written.Workflow, triggers: Sequence[Trigger], book: SlaBook) -> None:
        self.book = book
        self.units: dict[str, written.Role] = {}
        self.branches: dict[str, dict[str, written.Role]] = defaultdict(dict)
        self.raises: dict[str, list[Trigger]] = defaultdict(list)
        self.decides: dict[str, list[Trigger]] = defaultdict(list)
        self.resumes: dict[str, list[Trigger]] = defaultdict(list)
        self.previous: dict[str, list[str]] = defaultdict(list)
        implied: list[str] = []
        for role in doc.agent_roles:
            for unit in role.owned_units:
                self.units.setdefault(unit, role)
            for branch in role.owned_branches:
                self.branches[branch.node_id].setdefault(branch.condition_id, role)
            implied += [*role.owned_units, *(branch.node_id for branch in role.owned_branches)]
        for trigger in triggers:
            for step in trigger.steps:
                self.raises[step].append(trigger)
            for step in trigger.nodes:
                self.decides[step].append(trigger)
            for step in trigger.branches:
                self.resumes[step].append(trigger)
            implied += [*trigger.steps, *trigger.branches]
        nodes = doc.steps or [written.Step(id=id) for id in unique(implied)]
        self.nodes = {node.id: node for node in nodes}
        for node in self.nodes.values():
            for following in unique(node.next):
                self.previous[following].append(node.id)
        # A decision node that is nobody's unit is decided in the course of its owner's units.
        self.loose = {
            role.role_id: {
                branch.condition_id: role.role_id
                for branch in role.owned_branches
                if branch.node_id not in self.units
            }
            for role in doc.agent_roles
        }

    def step(self, node: written.Step) -> Step:
        id, names = node.id, named(node.id, node)
        deciders = self.branches.get(id, {})
        owners = [self.units[id]] if id in self.units else list(deciders.values())
        owner = owners[0] if owners else None
        human = node.classification == "unsafe-to-automate" or bool(owner and owner.human)
        following = [self.nodes[step] for step in unique(node.next) if step in self.nodes]
        # A person's irreversible step is its own gate.
        guarded = bool(node.irreversible) and not human
        gates = [
            t.kind for t in self.resumes[id] if guarded or (t.condition and t.condition.always)
        ]
        # A node that is another role's unit is that role's to record, under its own triggers.
        evaluated = [*self.raises[id], *(() if id in self.units else self.decides[id])]
        kind = None
        if human:
            kind = reserved.step_kind(
                id,
                names["name"],
                node.description,
                self._sla(owner),
                irreversible=bool(node.irreversible),
            )
        return Step(
            **names,
            **self._ownership(node, owned=owner is not None, human=human),
            classification=node.classification,
            irreversible=node.irreversible is True,
            reversible=node.irreversible is False,
            owner=owner.role_id if owner else None,
            feeds_irreversible=any(step.irreversible for step in following),
            recorders=() if human else unique([r.role_id for r in owners if not r.human]),
            branches={name: role.role_id for name, role in deciders.items()}
            or (self.loose[owner.role_id] if owner else {}),
            kind=kind,
            next=tuple(step.id for step in following),
            previous=tuple(self.previous[id]),
            triggers=tuple(t for t in evaluated if t.condition and t.condition.checked),
            resumed_by=tuple(trigger.kind for trigger in self.resumes[id]),
            gated=bool(gates) or (guarded and bool(self.previous[id])),
            gates=tuple(gates),
        )

    def _ownership(self, node: written.Step, *, owned: bool, human: bool) -> dict[str, Any]:
        raised = self.raises[node.id]
        always = any(trigger.condition and trigger.condition.always for trigger in raised)
        if human:
            unsafe = node.classification == "unsafe-to-automate"
            return {"ownership": "human", "rule": "AO1" if unsafe else None}
        if not owned:
            return {"ownership": "unowned"}
        if node.classification == "deterministic":
            return {"ownership": "agent", "rule": "AO4"}
        if not raised:
            return {"ownership": "agent"}
        rule = ("AO2" if always else "AO3") if node.classification == "judgment" else None
        return {"ownership": "joint" if always else "conditional", "rule": rule}

    def _sla(self, owner: written.Role | None) -> Sla:
        if owner is None or not owner.human:
            return self.book.oversight
        if owner.sla_ref:
            return self.book.resolve(owner)
        return self.book.for_team(owner.role_id, owner.line("role_id"))
