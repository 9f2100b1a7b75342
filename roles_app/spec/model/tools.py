"""Tools, the rules for calling them, and what each tier grants."""

import re
from fnmatch import fnmatchcase
from typing import Literal

import msgspec

from handoffs.domain.kinds import Rules
from roles_app.spec.conditions import Condition
from roles_app.spec.model.autonomy import Plan, ReviewSample
from roles_app.spec.notation import is_glob

Effect = Literal["read", "transform", "write", "irreversible"]
Invocation = Literal["blocked", "human-approval", "confirm", "auto"]  # strictest first
Tier = Literal["analyst", "implementation", "orchestrator"]

DEFAULT_TIMEOUT = 3600
EDIT_TOOLS = ("Edit", "MultiEdit", "NotebookEdit")
TIER_TOOLS: dict[Tier, tuple[str, ...]] = {
    "analyst": ("Read", "Grep", "Glob"),
    "implementation": ("Read", "Write", "Bash", "Grep", "Glob"),
    "orchestrator": ("Read", "Write", "Bash", "Grep", "Glob"),
}
BUILT_IN_TOOLS = {"Explore": ("Read", "Grep", "Glob"), "Bash": ("Bash",)}
SPAWNING_TOOLS = ("agent", "task")  # in lower case: Claude Code's tool has had both names
# The orchestrator is absent because it has no ceiling.
TIER_CEILINGS: dict[Tier | None, tuple[str, ...]] = {
    "analyst": ("Explore",),
    "implementation": ("Explore", "Bash"),
}


def glob_matches(pattern: str, name: str, *, forbids: bool = False) -> bool:
    """A pattern that forbids ignores letter case, so that `bash` does not let `Bash` through."""
    if forbids:
        return fnmatchcase(name.casefold(), pattern.casefold())
    return fnmatchcase(name, pattern)


def glob_covers(wide: str, narrow: str, *, forbids: bool = False) -> bool:
    """Whether `wide` surely matches every name that `narrow` does."""
    if wide == narrow or not is_glob(narrow):
        return wide == narrow or glob_matches(wide, narrow, forbids=forbids)
    only_stars = not is_glob(wide.replace("*", "")) and "[" not in narrow
    return wide == "*" or (only_stars and glob_matches(wide, narrow, forbids=forbids))


def globs_overlap(one: str, other: str) -> bool:
    """Whether some name may match both, in any letter case."""
    if not (is_glob(one) and is_glob(other)):
        return glob_matches(one, other, forbids=True) or glob_matches(other, one, forbids=True)
    a, b = (re.split(r"[*?[\]]", glob.casefold()) for glob in (one, other))
    starts = a[0].startswith(b[0]) or b[0].startswith(a[0])
    return starts and (a[-1].endswith(b[-1]) or b[-1].endswith(a[-1]))


def is_edit_tool(name: str, *, forbids: bool) -> bool:
    """One of those that `Write` includes."""
    return any(glob_matches(tool, name, forbids=forbids) for tool in EDIT_TOOLS)


class Tool(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    name: str = ""
    description: str = ""
    effect: Effect
    targets: tuple[str, ...] | None = None  # None where the spec does not say
    operations: tuple[str, ...] | None = None

    @property
    def writes(self) -> bool:
        """Whether its targets are written. Otherwise they are read."""
        return self.effect in ("write", "irreversible")


class ToolRule(msgspec.Struct, frozen=True, kw_only=True):
    id: str  # a name or a glob
    invocation: Invocation
    name: str = ""
    description: str = ""
    scope_constraint: str = ""  # prose
    from_tier: bool = False
    deny_when: Condition | None = None
    ask_when: Condition | None = None
    confirm_when: Condition | None = None
    confirmed_by: str | None = None  # a role
    timeout: int = DEFAULT_TIMEOUT  # for that role's confirmation
    kind: Rules | None = None  # what `human-approval` opens; None in a human role
    runs: bool = True  # False where `kind` is a declared handoff whose answers are the result
    autonomy: Plan | None = None
    review_sample: ReviewSample | None = None

    @property
    def waits_for_debts(self) -> bool:
        """Whether an owed handoff holds its calls. A call that opens a declared handoff goes on."""
        return self.invocation in ("confirm", "human-approval") and self.runs

    def matches(self, tool: str, *, forbids: bool = False) -> bool:
        forbids = forbids or self.invocation == "blocked"
        if self.id == "Write" and is_edit_tool(tool, forbids=forbids):
            return True
        return glob_matches(self.id, tool, forbids=forbids)
