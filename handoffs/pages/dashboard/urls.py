from django.urls import path

from handoffs.pages.dashboard import views

urlpatterns = [
    path("dashboard/", views.dashboard, name="dashboard"),
    path("dashboard/handoffs/", views.handoffs, name="dashboard-handoffs"),
    *(
        path(f"dashboard/{name}.{format}", view, {"format": format}, f"dashboard-{name}-{format}")
        for name, view in (("figures", views.export_figures), ("handoffs", views.export_handoffs))
        for format in ("csv", "xlsx")
    ),
    path("dashboard/alerts/<int:id>/dismiss/", views.dismiss, name="dismiss-alert"),
]
