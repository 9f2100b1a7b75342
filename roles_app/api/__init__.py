"""The REST API for roles: parse, call one action or query, answer."""

from ninja import Router

from roles_app.api import checks, delegations, inbox, runs

router = Router()
for module in (checks, delegations, runs, inbox):
    router.add_router("", module.router)
