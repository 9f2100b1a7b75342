"""The pages. The API's addresses are in `api.py`."""

from django.urls import include, path, re_path

from roles_app.site.health import health

urlpatterns = [
    re_path(r"^healthz/?$", health, {"needs_sweep": False}),
    re_path(r"^readyz/?$", health, {"needs_sweep": True}),
    path("", include("handoffs.web.urls")),
    path("", include("handoffs.accounts.urls")),
    path("", include("handoffs.audit.urls")),
    path("", include("handoffs.delivery.urls")),
    path("", include("handoffs.reports.urls")),
    path("", include("roles_app.web.urls")),
    path("admin/", include("roles_app.site.admin.urls")),
]
