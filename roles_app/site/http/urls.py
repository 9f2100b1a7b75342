"""The pages. The API's addresses are in `api.py`."""

from django.conf import settings
from django.urls import include, path, re_path

from roles_app.pages.demo import views as demo
from roles_app.site.http import health
from roles_app.site.operations import metrics

handler500 = health.server_error

urlpatterns = [
    re_path(r"^healthz/?$", health.healthz),
    re_path(r"^readyz/?$", health.readyz),
    re_path(r"^metrics/?$", metrics.view),
    path("", include("handoffs.pages.desk.urls")),
    path("", include("handoffs.pages.account.urls")),
    path("", include("handoffs.pages.notices.urls")),
    path("", include("handoffs.pages.dashboard.urls")),
    path("", include("roles_app.pages.workflows.urls")),
    path("pauses/", include("roles_app.pages.pauses")),
    path("", include("roles_app.pages.autonomy.urls")),
    path("admin/", include("roles_app.pages.admin.urls")),
]
if settings.DEMO:
    urlpatterns.append(path("demo/", demo.choose))
