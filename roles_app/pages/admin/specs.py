"""Spec versions: upload one, review it, apply it, and read the old ones."""

import base64
from pathlib import PurePath
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.http import content_disposition_header

from handoffs.domain.errors import Conflict, Invalid
from handoffs.models import Version, Workflow
from handoffs.pages.access import PageRequest
from handoffs.pages.forms import Form, bind, page
from roles_app.actions.applying import apply_spec
from roles_app.pages.admin.first_handoff import STARTER_SPEC
from roles_app.pages.admin.spec_review import diff, review
from roles_app.queries.specs import spec_of
from roles_app.spec import Report, changes, load

_PATIENCE = 3  # seconds, well within the time that a request has
_UNNAMED = "workflow"
_DAMAGED = "It is damaged. Upload the spec again."


class UploadForm(Form):
    file = forms.FileField(
        label="A YAML or JSON file",
        required=False,
        widget=forms.FileInput({"accept": ".yaml,.yml,.json"}),
    )
    text = forms.CharField(
        label="Or write it here",
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 18, "class": "mono", "spellcheck": "false", "wrap": "off"}),
    )
    # A spec with no `workflow` key is named for the workflow being edited, or else for its file.
    editing = forms.CharField(required=False, max_length=255, widget=forms.HiddenInput)
    name = forms.CharField(required=False, max_length=255, widget=forms.HiddenInput)

    def clean(self) -> None:
        if not (self.errors or self.cleaned_data["file"] or self.cleaned_data["text"].strip()):
            self.add_error("file", "Choose a file, or write the spec below.")

    def read(self) -> tuple[bytes, str]:
        if file := self.cleaned_data["file"]:
            name = self.cleaned_data["editing"] or PurePath(file.name).stem
            return file.read(settings.MAX_BODY_BYTES + 1), name
        # A browser sends every line's end as CRLF.
        text = self.cleaned_data["text"].replace("\r\n", "\n")
        return text.encode(), self.cleaned_data["name"] or _UNNAMED


class ApplyForm(Form):
    """Carries the file as base64, so that the bytes applied are the bytes reviewed."""

    source = forms.CharField()
    name = forms.CharField(max_length=255)
    against = forms.IntegerField()
    end_pending = forms.BooleanField(required=False)

    def clean_source(self) -> bytes:
        try:
            return base64.b64decode(self.cleaned_data["source"], validate=True)
        except ValueError:
            raise forms.ValidationError(_DAMAGED) from None


def workflows(request: PageRequest) -> HttpResponse:
    rows = Workflow.objects.select_related("current").defer("current__source").order_by("name")
    return page(request, "admin/specs.html", workflows=rows)


def upload(request: PageRequest) -> HttpResponse:
    form = bind(UploadForm, request, initial=_starting_point(request))
    if form.is_valid():
        return _review(request, *form.read())
    return page(request, "admin/upload.html", form=form)


def _starting_point(request: PageRequest) -> dict[str, str]:
    if "example" in request.GET:
        return {"text": STARTER_SPEC}
    if (id := request.GET.get("from", "")).isdecimal() and len(id) < 19:
        version = get_object_or_404(Version, id=int(id))
        name = version.workflow_id
        return {"text": version.source, "name": name, "editing": name}
    return {}


def _load(data: bytes, name: str) -> Report:
    return load(data, name=name, max_bytes=settings.MAX_BODY_BYTES)


def _review(request: PageRequest, data: bytes, name: str, *, stale: str = "") -> HttpResponse:
    report = _load(data, name)
    editing = request.POST.get("editing", "")
    lines = dict(enumerate(report.source.split("\n"), 1))
    context: dict[str, Any] = {
        "findings": [(finding, lines.get(finding.line, "")) for finding in report.findings],
        "form": UploadForm(initial={"text": report.source, "name": name, "editing": editing}),
    }
    if report.spec is None:
        response = page(request, "admin/upload.html", **context, error_count=len(report.errors))
        response.status_code = 422
        return response
    found = review(report.spec, report.source)
    against = found.current.number if found.current else 0
    carried = {"source": base64.b64encode(data).decode(), "name": name, "against": against}
    context |= {"spec": report.spec, "review": found, "stale": stale}
    response = page(request, "admin/review.html", **context, apply=carried)
    response.status_code = 409 if stale else 200
    return response


def apply(request: PageRequest) -> HttpResponse:
    if request.method != "POST":
        return redirect("admin:upload")
    form = ApplyForm(request.POST)
    if not form.is_valid():
        raise Invalid.one(next(iter(form.errors)), _DAMAGED)
    data, name, against = (form.cleaned_data[key] for key in ("source", "name", "against"))
    try:
        applied, previous, _ = apply_spec(
            _load(data, name),
            actor=request.person,
            against=against,
            end_pending=form.cleaned_data["end_pending"],
            patience=_PATIENCE,
        ).published
    except Conflict as refusal:
        return _review(request, data, name, stale=refusal.detail)
    messages.success(request, f"Version {applied.number} of {applied.workflow_id} is in force.")
    if previous is None:
        return redirect("admin:overview")  # which says what a new workflow still needs
    return redirect("admin:version", applied.workflow_id, applied.number)


def version(request: PageRequest, name: str, number: int) -> HttpResponse:
    versions = Version.objects.filter(workflow=name)
    row = get_object_or_404(versions, number=number)
    before = versions.filter(number=number - 1).first()
    return page(
        request,
        "admin/version.html",
        version=row,
        is_current=row.workflow.current_id == row.id,
        changes=changes(spec_of(before.id) if before else None, spec_of(row.id)),
        diff=diff(before.source, row.source) if before else None,
        versions=versions.defer("source").filter(number__lte=number + 15).order_by("-number")[:30],
    )


def download(request: PageRequest, name: str, number: int) -> HttpResponse:
    row = get_object_or_404(Version, workflow=name, number=number)
    # Named for the workflow, which a spec with no `workflow` key depends on.
    headers = {"Content-Disposition": content_disposition_header(True, f"{name}.yaml")}
    return HttpResponse(row.source, "application/yaml; charset=utf-8", headers=headers)
