"""Which tier an agent file belongs to. Its tools cannot tell: analysts often list Bash."""

import re
from typing import Any, get_args

from roles_app.spec.model.tools import Tier

STATED = "as its file says"

_WORDS: dict[Tier, str] = {
    "orchestrator": "orchestrator coordinator",
    "implementation": "implementer engineer developer debugger optimizer modernizer responder",
    "analyst": "analyst reviewer auditor documenter verifier assessor strategist gatekeeper",
}
# The roles of the AIWG tier model whose last word does not give their tier.
_NAMES: dict[Tier, str] = {
    "orchestrator": "architecture-designer project-manager configuration-manager "
    "traceability-manager context-librarian component-owner",
    "implementation": "test-architect cloud-architect deployment-manager api-designer "
    "accessibility-specialist api-documenter toolsmith mcpsmith skillsmith commandsmith "
    "agentsmith technical-researcher",
    "analyst": "domain-expert security-architect legal-liaison privacy-officer raci-expert "
    "decision-matrix-expert product-designer vision-owner documentation-archivist "
    "documentation-synthesizer technical-writer",
}
_STATED = re.compile(r"^[ \t*-]{0,9}tier[*: \t]{1,9}(\w+)", re.IGNORECASE | re.MULTILINE)


def find_tier(slug: str, declared: Any, body: str) -> tuple[Tier, str] | None:
    """The tier, and where it comes from."""
    for word in (str(declared), *_STATED.findall(body)):
        for tier in get_args(Tier):
            if word.strip().lower() == tier:
                return tier, STATED
    for table, wanted in ((_NAMES, slug), (_WORDS, slug.rpartition("-")[2])):
        for tier, words in table.items():
            if wanted in words.split():
                return tier, "going by its name"
    return None
