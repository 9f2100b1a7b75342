"""Reads, checks and compiles a workflow spec. Plain Python: no Django and no database.

reader -> schema (keys and types) -> compiler -> model (a `Spec`), and then checks.
"""

from roles_app.spec.changes import changes
from roles_app.spec.conditions import Condition, Evaluation
from roles_app.spec.findings import Finding, Unreadable
from roles_app.spec.loading import MAX_BYTES, Report, load, restore
from roles_app.spec.model.conduct import (
    Action,
    Behavior,
    Budget,
    Delegation,
    DelegationRule,
    Edge,
    Limit,
    Metric,
    Policy,
    PolicyRule,
    RetryPolicy,
    Schedule,
    Target,
)
from roles_app.spec.model.roles import Card, Example, Role, Skill
from roles_app.spec.model.tools import Tool, ToolRule
from roles_app.spec.model.workflow import ALERT_DEPTH, Spec, Step, Trigger

__all__ = [
    "ALERT_DEPTH",
    "MAX_BYTES",
    "Action",
    "Behavior",
    "Budget",
    "Card",
    "Condition",
    "Delegation",
    "DelegationRule",
    "Edge",
    "Evaluation",
    "Example",
    "Finding",
    "Limit",
    "Metric",
    "Policy",
    "PolicyRule",
    "Report",
    "RetryPolicy",
    "Role",
    "Schedule",
    "Skill",
    "Spec",
    "Step",
    "Target",
    "Tool",
    "ToolRule",
    "Trigger",
    "Unreadable",
    "changes",
    "load",
    "restore",
]
