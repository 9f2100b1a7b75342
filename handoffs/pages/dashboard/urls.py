from django.urls import path

from handoffs.pages.dashboard import views

urlpatterns = [
    path("dashboard/", views.dashboard, name="dashboard"),
    path("dashboard/figures.csv", views.export_figures, name="dashboard-figures-csv"),
    path("dashboard/handoffs/", views.handoffs, name="dashboard-handoffs"),
    path("dashboard/handoffs.csv", views.export_handoffs, name="dashboard-handoffs-csv"),
    path("dashboard/alerts/<int:id>/dismiss/", views.dismiss, name="dismiss-alert"),
]
