from typing import Any

from allauth.mfa.models import Authenticator
from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Exists, OuterRef, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from handoffs.account_actions import links, people, sso, tokens
from handoffs.account_actions.rights import accounts_locked
from handoffs.accounts import queries
from handoffs.accounts.models import GroupRule, Link, User
from handoffs.delivery.health import delay
from handoffs.delivery.models import MAIL
from handoffs.domain.slas import MANAGERS
from handoffs.pages.access import PageRequest
from handoffs.pages.forms import Form, bind, errors_on, page
from roles_app.pages.admin.buttons import done, pressed, run_button
from roles_app.pages.admin.history import history_of

_PAGE = 50
_BUTTONS: dict[str, Any] = {
    "deactivate": (people.deactivate_person, "Deactivated. Their sessions and tokens have ended."),
    "reactivate": (people.reactivate_person, "Reactivated. Their old tokens stay revoked."),
    "sign-out": (people.end_sessions, "They are signed out everywhere."),
    "remove-second-factor": (
        people.remove_second_factor,
        "Their second factor is removed, and they are signed out.",
    ),
    "unlink": (sso.unlink, "Unlinked and signed out. Their next single sign-on links them again."),
}


def _stored_teams() -> list[tuple[str, str]]:
    return [(slug, name) for slug, name in queries.team_names().items() if slug != MANAGERS]


class RightsForm(Form):
    """It carries what the page showed, so that an old tab undoes nobody's change."""

    teams = forms.MultipleChoiceField(
        required=False,
        choices=_stored_teams,
        widget=forms.CheckboxSelectMultiple,
        show_hidden_initial=True,
        help_text="They see and decide these teams' handoffs.",
    )
    is_manager = forms.BooleanField(
        label="Manager",
        required=False,
        show_hidden_initial=True,
        help_text="Sees and reassigns every handoff, and gets the alerts.",
    )
    is_admin = forms.BooleanField(
        label="Administrator",
        required=False,
        show_hidden_initial=True,
        help_text="Manages people, agents, specs and settings, and reads the audit log.",
    )

    def changes(self) -> dict[str, Any]:
        shown = set(self.data.getlist("initial-teams"))  # type: ignore[attr-defined]
        ticked = set(self.cleaned_data["teams"])
        flags = {name: self.cleaned_data[name] for name in self.changed_data if name != "teams"}
        return {"join": ticked - shown, "leave": shown - ticked, **flags}


class InviteForm(RightsForm):
    email = forms.CharField(
        widget=forms.EmailInput({"autocomplete": "off"}),
        help_text="It is their name on the record, so it cannot be changed later.",
    )
    name = forms.CharField(label="Name (optional)", required=False)
    field_order = ["email", "name"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not _stored_teams():
            del self.fields["teams"]


def everyone(request: PageRequest) -> HttpResponse:
    search = request.GET.get("q", "").strip()
    users = (
        User.objects.filter(Q(email__icontains=search) | Q(name__icontains=search))
        .annotate(second_factor=Exists(Authenticator.objects.filter(user=OuterRef("pk"))))
        .order_by("-is_active", "email")
        .prefetch_related("teams")
    )
    shown = Paginator(users, _PAGE).get_page(request.GET.get("page"))
    return page(request, "admin/people.html", people=shown, search=search)


def invite(request: PageRequest) -> HttpResponse:
    teams = request.GET.getlist("team")
    form = bind(InviteForm, request, initial={"teams": teams, "is_manager": MANAGERS in teams})
    if form.is_valid():
        with errors_on(form):
            with accounts_locked():
                user = people.add_person(**form.cleaned_data, actor=request.person)
                link = _make_link(request, user) if queries.may_use_password(user) else {}
            return page(request, "admin/invited.html", user_=user, **link)
    return page(
        request,
        "admin/invite.html",
        form=form,
        mails=settings.MAIL_CONFIGURED and not delay(MAIL),
        sso_only=(settings.OIDC or {}).get("only"),
    )


def _make_link(request: PageRequest, user: User) -> dict[str, str]:
    link = links.password_link(user.email, actor=request.person, mail=True)
    lifetime = links.lifetime(Link.Purpose.RESET if user.has_password else Link.Purpose.INVITATION)
    if not settings.MAIL_CONFIGURED:
        how = "Send it to them."
    elif why := delay(MAIL):
        how = f"Send it to them yourself, since mail is not going out. {why}"
    else:
        how = "It is also on its way by mail."
    return {"link": link, "link_note": f"It works once, for {lifetime}. {how}"}


def person(request: PageRequest, id: int) -> HttpResponse:
    user = get_object_or_404(User, id=id)
    if response := run_button(request, user.email, _BUTTONS):
        return response
    link = _make_link(request, user) if pressed(request) == "link" else {}
    initial = {"is_manager": user.is_manager, "is_admin": user.is_admin}
    teams = list(user.teams.values_list("slug", flat=True))
    form = bind(RightsForm, request, button="rights", initial={**initial, "teams": teams})
    if form.is_valid():
        with errors_on(form):
            changes = form.changes()
            people.change_rights(user.email, **changes, actor=request.person)
            if user == request.user and changes.get("is_admin") is False:
                messages.success(request, "You are no longer an administrator.")
                return redirect("/")
            return done(request, "Saved. It holds from their next click.")
    linked = user.identities.exists()
    return page(
        request,
        "admin/person.html",
        user_=user,
        form=form,
        tokens=queries.live_keys().filter(user=user),
        second_factor=queries.has_second_factor(user),
        may_use_password=queries.may_use_password(user),
        linked=linked,
        follows_groups=linked and GroupRule.objects.exists(),
        **history_of(f"user:{user.email}"),
        **link,
    )


@require_POST
def revoke_token(request: PageRequest, id: int, token_id: int) -> HttpResponse:
    tokens.revoke_token(get_object_or_404(User, id=id).email, token_id, actor=request.person)
    messages.success(request, "The token is revoked.")
    return redirect("admin:person", id)
