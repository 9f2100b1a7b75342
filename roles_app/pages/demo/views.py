"""One-click sign-in. These addresses exist only while `settings.DEMO` is on."""

from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import url_has_allowed_host_and_scheme

from handoffs.accounts.models import User
from roles_app.pages.demo.people import ACCOUNTS

OFFERED = {account.email: account for account in ACCOUNTS if account.job}


@login_not_required
def choose(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return render(request, "demo/choose.html", {"accounts": OFFERED.values()})
    offered = User.objects.filter(email__in=OFFERED, is_active=True)
    user = get_object_or_404(offered, email=request.POST.get("email"))
    login(request, user, backend="allauth.account.auth_backends.AuthenticationBackend")
    wanted = request.GET.get("next", "/")
    if wanted == "/" or not url_has_allowed_host_and_scheme(wanted, allowed_hosts=None):
        wanted = "/dashboard/" if user.is_manager else "/"
    return redirect(wanted)
