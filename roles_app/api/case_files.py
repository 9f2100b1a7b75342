"""Case files, for a records request."""

from uuid import UUID

from ninja import Router

from handoffs.api.http import Request, person_of, responses
from handoffs.downloads import Download
from roles_app.case_files import handoff_case_file, run_case_file

router = Router(tags=["Handoffs: a person's side"])


@router.get("/handoffs/{uuid:id}/case-file", response=responses({200: None}))
def download_a_case_file(request: Request, id: UUID) -> Download:
    """A zip with a printable page and the attachments. The download is on the timeline."""
    return handoff_case_file(id, reader=person_of(request))


@router.get("/case-file", response=responses({200: None}))
def download_the_case_file_of_a_run(
    request: Request, run_id: str, workflow: str | None = None
) -> Download:
    """The same for a whole run, as far as you may see it. The download is in the audit log."""
    return run_case_file(run_id, workflow, reader=person_of(request))
