from django.urls import include, path

from handoffs.pages.notices import personal, rota, teams

_CHANNEL = "teams/<str:team>/channels/<int:id>/"
_pages = [
    path("", personal.notices, name="feed"),
    path("badge/", personal.badge, name="badge"),
    path("read/", personal.read, name="read"),
    path("preferences/", personal.preferences, name="preferences"),
    path("test-mail/", teams.try_mail, name="try-mail"),
    path("teams/", teams.teams, name="teams"),
    path("teams/<str:team>/", teams.team, name="team"),
    path("teams/<str:team>/rota/", rota.rota, name="rota"),
    path("teams/<str:team>/slack/", teams.set_slack, name="slack"),
    path("teams/<str:team>/channels/", teams.add_channel, name="add-channel"),
    path(_CHANNEL, teams.change_channel, name="change-channel"),
    path(_CHANNEL + "test/", teams.try_channel, name="try-channel"),
    path(_CHANNEL + "remove/", teams.remove_channel, name="remove-channel"),
]

urlpatterns = [path("notices/", include((_pages, "notices")))]
