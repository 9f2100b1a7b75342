from django.urls import include, path

from roles_app.pages.workflows import downloads, roles, runs, workflows

_pages = [
    path("", workflows.workflow_list, name="workflows"),
    path("<workflow>/", workflows.workflow_page, name="workflow"),
    path("<workflow>/roles/<role>/", roles.role_page, name="role"),
    path("<workflow>/roles/<role>/behaviors/<behavior>/", roles.press, name="press"),
    path("<workflow>/runs/", runs.runs_page, name="runs"),
    path("<workflow>/runs/case-file/", downloads.run_case_file),
    path("<workflow>/records/<uuid:id>/", runs.record_page, name="record"),
]
urlpatterns = [
    path("workflows/", include((_pages, "roles"))),
    path("handoffs/<uuid:id>/case-file/", downloads.handoff_case_file),
]
