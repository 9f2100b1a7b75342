"""Connecting the site to Slack."""

from django import forms
from django.conf import settings
from django.http import HttpResponse

from handoffs.delivery.notices.choices import teams_for
from handoffs.delivery.slack import manifest, setup
from handoffs.delivery.slack.models import Member
from handoffs.pages.access import PageRequest
from handoffs.pages.forms import Form, bind, errors_on, page
from roles_app.pages.admin.buttons import done, pressed


def _token(label: str, hint: str) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "off"})
    return forms.CharField(label=label, help_text=hint, widget=widget)


class TokensForm(Form):
    bot_token = _token("Bot token", "Under Install App. It starts with xoxb-.")
    app_token = _token(
        "App-level token",
        "Make one under Basic Information, with the scope connections:write. It starts with xapp-.",
    )


def slack(request: PageRequest) -> HttpResponse:
    form, actor, button = (
        bind(TokensForm, request, button="connect"),
        request.person,
        pressed(request),
    )
    if form.is_valid():
        with errors_on(form):
            setup.connect(**form.cleaned_data, actor=actor)
            return done(request, "The tokens work, and are saved. It connects within a minute.")
    elif button == "disconnect":
        setup.disconnect(actor=actor)
        return done(request, "The tokens are deleted.")
    elif button in ("accept", "refuse"):
        setup.accept_sign_in(button == "accept", actor=actor)
        return done(request, "Saved.")
    app, chosen = setup.installation(), setup.opted_in()
    return page(
        request,
        "admin/slack.html",
        form=form,
        app=app and {"name": app.workspace_name, "accepts_sign_in": app.accepts_sign_in},
        problem=app and setup.why_not_connected(app),
        teams=[(slug, name, slug in chosen) for slug, name in teams_for(actor).items()],
        unreached=Member.objects.exclude(problem="").order_by("email")[:100],
        manifest=manifest.as_text(),
        creation_url=manifest.creation_url(),
        second_factor_required=settings.REQUIRE_SECOND_FACTOR,
    )
