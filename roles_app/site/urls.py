"""The pages. The API's addresses are in `api.py`."""

from django.conf import settings
from django.urls import include, path, re_path

from roles_app.site.demo import views as demo
from roles_app.site.health import health
from roles_app.site.operations import metrics

urlpatterns = [
    re_path(r"^healthz/?$", health, {"needs_sweep": False}),
    re_path(r"^readyz/?$", health, {"needs_sweep": True}),
    re_path(r"^metrics/?$", metrics.view),
    path("", include("handoffs.web.urls")),
    path("", include("handoffs.accounts.urls")),
    path("", include("handoffs.delivery.urls")),
    path("", include("handoffs.reports.urls")),
    path("", include("roles_app.web.urls")),
    path("admin/", include("roles_app.site.admin.urls")),
]
if settings.DEMO:
    urlpatterns.append(path("demo/", demo.choose))
