"""The two ways from text to a `Spec`: with the checks, and without them."""

import msgspec
from pydantic import ValidationError

from roles_app.spec import reader
from roles_app.spec.checks import check
from roles_app.spec.checks.sizes import check_sizes
from roles_app.spec.compiler import compile_spec
from roles_app.spec.findings import Finding, Findings, Unreadable
from roles_app.spec.model.workflow import Spec
from roles_app.spec.schema.validation import validate
from roles_app.spec.schema.workflow import Workflow

MAX_BYTES = 1024 * 1024


class Report(msgspec.Struct, frozen=True, kw_only=True):
    findings: tuple[Finding, ...]  # in the order of their lines
    spec: Spec | None  # None where there are errors
    source: str  # the decoded text, which is what to store

    @property
    def ok(self) -> bool:
        return self.spec is not None

    @property
    def errors(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.level == "error")

    @property
    def warnings(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.level == "warning")


def load(data: bytes, *, name: str, max_bytes: int = MAX_BYTES) -> Report:
    """Reads, checks and compiles a file whose stem is `name`. Bad input becomes findings."""
    found, source, spec = Findings(), "", None
    try:
        source = reader.decode(data, max_bytes=max_bytes)
        doc = validate(reader.read(source, found, max_weight=2 * max_bytes), found)
        if doc and check_sizes(doc, found):
            spec = compile_spec(doc, name, found)
            check(doc, spec, found)
    except Unreadable as error:
        found.error(error.code, error.line, error.message)
    return Report(findings=found.in_order(), spec=None if found.failed else spec, source=source)


def restore(source: str, *, name: str) -> Spec:
    """Compiles a stored version's source for an upgrade, whatever `check` would say of it today.

    Raises Unreadable only for text that was never a spec.
    """
    found = Findings()
    try:
        doc = Workflow.model_validate(reader.read(source, found), extra="ignore")
    except ValidationError as error:
        raise Unreadable("not-a-spec", 1, str(error)) from None
    return compile_spec(doc, name, found)
