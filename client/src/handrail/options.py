"""The optional parts of a request, under the API's own names."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NotRequired, TypedDict

Band = Literal["high", "medium", "low", "unknown"]


class Recommendation(TypedDict):
    outcome: str
    rationale: NotRequired[str]
    confidence_band: NotRequired[Band]
    condition: NotRequired[str]


class Candidate(Recommendation, total=False):
    id: str
    label: str


class Source(TypedDict):
    name: str
    confidence_band: Band
    ref: NotRequired[str]
    note: NotRequired[str]


class Scope(TypedDict, total=False):
    run_id: str | None
    role: str | None


class Evidence(Scope, total=False):
    recommendation: Recommendation
    sources: Sequence[Source]
    context: Any
    priority: Literal["low", "normal", "high", "urgent"]
    rejoin: bool
    agent_version: str
    callback_url: str


class HandoffOptions(Evidence, total=False):
    candidates: Sequence[Candidate]
    state: Any
    provenance_ref: str
    attachments: Sequence[str]
    revises: str
    answers_questions: bool


class ToolOptions(Evidence, total=False):
    # This, and `context`, may be a function of the tool's name and arguments.
    facts: Mapping[str, Any] | Callable[[str, dict[str, Any]], Mapping[str, Any]]
    reads: Sequence[str]
    writes: Sequence[str]
    operation: str
    input_schema: Mapping[str, Any] | None
