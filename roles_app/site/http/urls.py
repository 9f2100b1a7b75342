"""The pages. The API's addresses are in `api.py`."""

from django.conf import settings
from django.urls import include, path, re_path

from roles_app.pages.demo import views as demo
from roles_app.site.http.health import health
from roles_app.site.operations import metrics

urlpatterns = [
    re_path(r"^healthz/?$", health, {"needs_sweep": False}),
    re_path(r"^readyz/?$", health, {"needs_sweep": True}),
    re_path(r"^metrics/?$", metrics.view),
    path("", include("handoffs.pages.desk.urls")),
    path("", include("handoffs.pages.account.urls")),
    path("", include("handoffs.pages.notices.urls")),
    path("", include("handoffs.pages.dashboard.urls")),
    path("", include("roles_app.pages.workflows.urls")),
    path("admin/", include("roles_app.pages.admin.urls")),
]
if settings.DEMO:
    urlpatterns.append(path("demo/", demo.choose))
