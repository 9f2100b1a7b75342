"""Case files in the browser. A HEAD request downloads nothing, so it is not recorded."""

from uuid import UUID

from django.http import HttpResponse
from django.views.decorators.http import require_safe

from handoffs.downloads import Download
from handoffs.pages.access import PageRequest
from handoffs.queries.handoffs import get_handoff
from roles_app import case_files
from roles_app.queries.runs import get_run


@require_safe
def handoff_case_file(request: PageRequest, id: UUID) -> Download | HttpResponse:
    if request.method == "HEAD":
        get_handoff(request.person, id)
        return HttpResponse(content_type="application/zip")
    return case_files.handoff_case_file(id, reader=request.person)


@require_safe
def run_case_file(request: PageRequest, workflow: str) -> Download | HttpResponse:
    run_id = request.GET.get("run_id", "")
    if request.method == "HEAD":
        get_run(request.person, run_id, workflow)
        return HttpResponse(content_type="application/zip")
    return case_files.run_case_file(run_id, workflow, reader=request.person)
