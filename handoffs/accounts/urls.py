from allauth.account import views as allauth
from django.urls import include, path

from handoffs.accounts.views import links

ours = [path("accounts/link/<slug:secret>/", links.link, name="link")]

urlpatterns = [
    path("", include((ours, "accounts"))),
    path("accounts/login/", allauth.login, name="account_login"),
    path("accounts/logout/", allauth.logout, name="account_logout"),
]
