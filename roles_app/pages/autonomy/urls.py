from django.urls import include, path

from roles_app.pages.autonomy import views

_pages = [
    path("", views.overview, name="overview"),
    path("reset/", views.reset, name="reset"),
    path("unreviewed/<int:id>/", views.unreviewed, name="unreviewed"),
    path("grants/", views.grants, name="grants"),
    path("grants/<uuid:id>/revoke/", views.revoke, name="revoke"),
]
urlpatterns = [path("autonomy/", include((_pages, "autonomy")))]
