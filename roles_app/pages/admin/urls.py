from collections.abc import Callable

from django.http import HttpResponse
from django.urls import path

from handoffs.pages.access import admins_only
from roles_app.pages.admin import (
    agents,
    audit,
    deploy_tokens,
    endpoints,
    hours,
    overview,
    people,
    signin,
    slack,
    specs,
    teams,
)

app_name = "admin"

_PAGES: list[tuple[str, Callable[..., HttpResponse], str]] = [
    ("", overview.overview, "overview"),
    ("release/", overview.release, "release"),
    ("people/", people.everyone, "people"),
    ("people/new/", people.invite, "invite"),
    ("people/<int:id>/", people.person, "person"),
    ("people/<int:id>/tokens/<int:token_id>/revoke/", people.revoke_token, "revoke_token"),
    ("teams/", teams.teams, "teams"),
    ("teams/<str:slug>/", teams.team, "team"),
    ("hours/", hours.hours, "hours"),
    ("agents/", agents.every_agent, "agents"),
    ("agents/new/", agents.add, "add_agent"),
    ("agents/<int:id>/", agents.agent, "agent"),
    ("agents/<int:id>/keys/<int:key_id>/revoke/", agents.revoke_key, "revoke_key"),
    ("webhooks/", endpoints.every_endpoint, "endpoints"),
    ("webhooks/<int:id>/", endpoints.endpoint, "endpoint"),
    ("webhooks/<int:id>/<uuid:webhook_id>/", endpoints.webhook, "webhook"),
    ("specs/", specs.workflows, "specs"),
    ("specs/new/", specs.upload, "upload"),
    ("specs/apply/", specs.apply, "apply"),
    ("specs/<str:name>/<int:number>/", specs.version, "version"),
    ("specs/<str:name>/<int:number>/download/", specs.download, "download"),
    ("deploy-tokens/", deploy_tokens.tokens, "deploy_tokens"),
    ("deploy-tokens/<int:id>/revoke/", deploy_tokens.revoke, "revoke_deploy_token"),
    ("sign-in/", signin.sign_in, "sign_in"),
    ("sign-in/rules/<int:id>/remove/", signin.remove_rule, "remove_rule"),
    ("slack/", slack.slack, "slack"),
    ("audit/", audit.log, "audit"),
]

# Guarded here, all at once, so that no page can be left open.
urlpatterns = [path(route, admins_only(view), name=name) for route, view, name in _PAGES]
