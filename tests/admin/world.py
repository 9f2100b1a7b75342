"""A site with one of everything, and the address of each administrator's page in it."""

from django.urls import reverse

from handoffs import clock
from handoffs.account_actions.deploy_tokens import add_deploy_token
from handoffs.account_actions.endpoints import add_endpoint
from handoffs.account_actions.sso import add_group_rule
from handoffs.account_actions.tokens import add_token
from handoffs.accounts.models import DeployToken, GroupRule
from handoffs.delivery.models import Attempt, CircuitBreaker, endpoint_destination
from handoffs.models import Webhook
from roles_app.pages.admin.urls import urlpatterns
from tests.cast import REFUNDS, apply, decide, opened


def with_lookups(rule):
    """The cast's workflow, whose agent has one tool under this invocation rule."""
    return f"{REFUNDS}    tool_authorities:\n      - {{tool_id: lookup, invocation_rule: {rule}}}\n"


def furnish(agent, clerk):
    """Returns the arguments of each address that takes any."""
    apply(REFUNDS.replace("60 min", "45 min"))
    add_token(clerk.email, label="Nightly report", actor="test")
    add_deploy_token("refunds", label="CI", actor="test")
    add_group_rule("Finance staff", "finance", actor="test")
    endpoint, _ = add_endpoint(agent.id, "http://127.0.0.1:9/hooks", actor="test")
    decide(clerk, opened(agent))
    Webhook.objects.update(tries=1)
    webhook, now, detail = Webhook.objects.get(), clock.now(), "It answered 503."
    Attempt.objects.create(
        webhook=webhook, at=now, seconds=0.2, ok=False, status=503, detail=detail, response="Busy"
    )
    CircuitBreaker.objects.create(
        destination=endpoint_destination(endpoint.id), since=now, detail=detail
    )
    return {
        "person": [clerk.id],
        "revoke_token": [clerk.id, clerk.tokens.get().id],
        "revoke_deploy_token": [DeployToken.objects.get().id],
        "team": ["finance"],
        "agent": [agent.id],
        "revoke_key": [agent.id, agent.keys.get().id],
        "endpoint": [endpoint.id],
        "webhook": [endpoint.id, webhook.id],
        "version": ["refunds", 2],
        "download": ["refunds", 2],
        "remove_rule": [GroupRule.objects.get().id],
    }


def addresses(arguments):
    return [reverse(f"admin:{url.name}", args=arguments.get(url.name)) for url in urlpatterns]
