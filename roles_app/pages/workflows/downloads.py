"""Case files in the browser."""

from uuid import UUID

from django.views.decorators.http import require_GET

from handoffs.downloads import Download
from handoffs.pages.access import PageRequest
from roles_app import case_files


@require_GET
def handoff_case_file(request: PageRequest, id: UUID) -> Download:
    return case_files.handoff_case_file(id, reader=request.person)


@require_GET
def run_case_file(request: PageRequest, workflow: str) -> Download:
    return case_files.run_case_file(request.GET.get("run_id", ""), workflow, reader=request.person)
