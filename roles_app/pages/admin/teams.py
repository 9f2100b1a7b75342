from collections import Counter

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect

from handoffs.account_actions.people import change_rights
from handoffs.account_actions.teams import add_team, rename_team
from handoffs.accounts import queries
from handoffs.accounts.keys import active_people
from handoffs.accounts.models import GroupRule, User
from handoffs.domain.errors import NotFound
from handoffs.domain.slas import MANAGERS
from handoffs.pages.access import PageRequest
from handoffs.pages.forms import Form, bind, errors_on, page
from roles_app.actions.agents import workflow_names
from roles_app.pages.admin.buttons import done, pressed
from roles_app.queries.specs import current_spec


class NameForm(Form):
    name = forms.CharField()


class TeamForm(NameForm):
    slug = forms.CharField(
        label="Id", help_text="What a spec calls it, such as finance-leads. It cannot be changed."
    )


def teams(request: PageRequest) -> HttpResponse:
    form = bind(TeamForm, request)
    if form.is_valid():
        with errors_on(form):
            return redirect("admin:team", add_team(**form.cleaned_data, actor=request.person).slug)
    sizes = Counter(slug for person in active_people().values() for slug in person.teams)
    users = _workflows_by_team()
    rows = [
        {"slug": slug, "name": name, "size": sizes[slug], "workflows": users.get(slug)}
        for slug, name in queries.team_names().items()
    ]
    return page(request, "admin/teams.html", teams=rows, form=form)


def _workflows_by_team() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in workflow_names():
        for slug in current_spec(name).teams:
            found.setdefault(slug, []).append(name)
    return found


def team(request: PageRequest, slug: str) -> HttpResponse:
    name = queries.team_names().get(slug)
    if name is None:
        raise NotFound("team")
    if pressed(request) in ("join", "leave"):
        email = queries.person(request.POST.get("email", "")).email
        if pressed(request) == "join":
            change_rights(email, join=[slug], actor=request.person)
            return done(request, f"{email} is now in {name}.")
        change_rights(email, leave=[slug], actor=request.person)
        return done(request, f"{email} is no longer in {name}.")
    form = bind(NameForm, request, button="rename", initial={"name": name})
    if form.is_valid():
        with errors_on(form):
            rename_team(slug, form.cleaned_data["name"], actor=request.person)
            return done(request, "The team is renamed.")
    members = queries.members(slug)
    return page(
        request,
        "admin/team.html",
        slug=slug,
        name=name,
        built_in=slug == MANAGERS,
        members=members,
        others=User.objects.filter(is_active=True).exclude(id__in=members).order_by("email"),
        workflows=_workflows_by_team().get(slug),
        groups=GroupRule.objects.filter(team=slug).values_list("group", flat=True),
        form=form,
    )
