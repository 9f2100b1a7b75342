"""Applying a spec over HTTP."""

from typing import Annotated, Any

from django.conf import settings
from ninja import Query, Router
from pydantic import Field

from handoffs.accounts.deploy_tokens import DEPLOY_PREFIX, Deployer, deployer_of
from handoffs.api.http import ApiResponse, Request, bearer_token, caller_of, responses
from handoffs.api.problems import problem
from handoffs.api.routes import checks_its_own_key
from handoffs.api.schemas import Out
from handoffs.domain.callers import Person
from handoffs.domain.errors import Conflict, FieldError, Forbidden, Invalid, Unauthorized
from handoffs.queries.site import site_state
from roles_app.actions import deploying
from roles_app.spec import load

router = Router(tags=["Specs"])

_UNNAMED = "workflow-with-no-name"
_YAML = {"required": True, "content": {"application/yaml": {"schema": {"type": "string"}}}}


class Deployment(Out):
    workflow: str
    applied: bool = Field(description="Whether this request made a new version.")
    version: int | None = Field(description="The version in force now.")
    findings: list[dict[str, Any]]
    changes: list[str]
    handoffs: dict[str, Any] = Field(description="Those moved, reopened, ended and voided.")
    new_teams: list[str]
    empty_teams: list[str]
    replay: dict[str, Any] | None = Field(description="In a dry run: verdicts that would change.")


@router.post(
    "/specs",
    response=responses({200: Deployment, 201: Deployment}),
    openapi_extra={"requestBody": _YAML},
)
@checks_its_own_key
def apply_a_spec(
    request: Request,
    dry_run: bool = False,
    end_pending: bool = False,
    name: Annotated[str, Query(max_length=200, description="For a file with no `workflow`.")] = "",
) -> ApiResponse:
    """Takes the YAML, with an administrator's token or a deploy token."""
    actor = _deployer(request)
    # A `dry_run` that is misspelt, or that a second one overrides, must not apply the spec.
    for key, values in request.GET.lists():
        if key not in ("dry_run", "end_pending", "name"):
            raise Invalid.one(key, "There is no such parameter. Nothing was applied.")
        if len(values) > 1:
            raise Invalid.one(key, "Send this parameter once. Nothing was applied.")
    own = actor.workflow if isinstance(actor, Deployer) else None
    report = load(request.body, name=name or own or _UNNAMED, max_bytes=settings.MAX_BODY_BYTES)
    if (spec := report.spec) is None:
        errors = [FieldError(f"line {error.line}", error.message) for error in report.errors]
        return problem(422, "bad_spec", Invalid(errors).detail, errors, findings=report.findings)
    if spec.workflow == _UNNAMED:
        raise Invalid.one("workflow", "Add the key `workflow` to the file, or send `?name=`.")
    if own not in (None, spec.workflow):
        detail = f"This token is for the workflow '{own}', and the file is '{spec.workflow}'."
        raise Forbidden("other_workflow", detail)
    if dry_run:
        return ApiResponse(deploying.dry_run(report, spec))
    if own and site_state().held_since:  # the token may have been revoked since the backup
        raise Conflict("held", "Handrail was restored from a backup, and has yet to be released.")
    done = deploying.deploy(report, spec, actor=actor, end_pending=end_pending, patience=3)
    return ApiResponse(done, 201 if done["applied"] else 200)


def _deployer(request: Request) -> Person | Deployer:
    if (token := bearer_token(request)).startswith(DEPLOY_PREFIX):
        if deployer := deployer_of(token):
            return deployer
        raise Unauthorized("bad_key", "This deploy token is unknown, revoked or expired.")
    caller = caller_of(request)
    if isinstance(caller, Person) and caller.is_admin:
        return caller
    detail = "Only an administrator's token or a deploy token can change a spec."
    raise Forbidden("admins_only", detail)
