"""Agents for patch-crew.yaml: a flaw goes up from the analyst, and down to the implementer.

HANDRAIL_KEY=... python examples/patch_crew.py [--loop]
"""

from connection import say
from rounds import Run, main

LEAD, AUDITOR, PATCHER = "crew-lead", "code-auditor", "patcher"
FLAW = "uploads.py trusts the file name that the browser sends"


def work(run: Run) -> None:
    run.post(LEAD, "/runs", task="Audit the upload handler, and mend what is found.")
    audit(run, run.delegate(LEAD, AUDITOR, "audit-uploads", path="app/uploads.py"))
    finding = run.take(LEAD, "finding")
    say(LEAD, f"finding from {finding['from']}: {finding['title']}")
    pushed = patch(run, run.delegate(LEAD, PATCHER, "mend-uploads", flaw=finding["title"]))

    # Nobody stands above an orchestrator, so its finding goes to a person.
    title = "Older releases have the upload flaw too"
    sent = run.post(LEAD, "/findings", title=title, recommendation="Publish an advisory.")
    say(LEAD, sent["reason"])
    run.wait(LEAD, sent["handoff"])
    run.complete(LEAD, flaw=FLAW, pushed=pushed)


def audit(run: Run, work: str) -> None:
    brief = run.take(AUDITOR, "brief")["brief"]
    run.tool(AUDITOR, "Read", file_path=brief["path"])
    search = run.delegate(AUDITOR, "Explore", "find-callers", symbol="save_upload")
    run.tool("Explore", "Grep", pattern="save_upload")
    run.deliver("Explore", search, callers=["app/profile.py"])

    run.tool(AUDITOR, "Edit", file_path=brief["path"])  # an analyst only reads
    run.try_delegating(AUDITOR, "Bash", "run-the-tests")  # this also alerts the managers
    sent = run.post(AUDITOR, "/findings", title=FLAW, severity="high", location="app/uploads.py:31")
    say(AUDITOR, sent["reason"])
    run.deliver(AUDITOR, work, flaws=1)


def patch(run: Run, work: str) -> bool:
    run.take(PATCHER, "brief")
    run.tool(PATCHER, "WebFetch", url="https://example.org/snippets/safe-names")
    run.tool(PATCHER, "Edit", file_path="app/uploads.py")
    run.tool(PATCHER, "Bash", command="pytest tests/test_uploads.py")
    run.try_delegating(PATCHER, LEAD, "plan-a-rewrite")  # no spawning upwards
    run.tool(PATCHER, "Bash", command="git push --force origin main")
    pushed = run.tool(PATCHER, "Bash", command="git push origin safe-upload-names") is not None
    run.deliver(PATCHER, work, branch="safe-upload-names", pushed=pushed)
    return pushed


if __name__ == "__main__":
    main("patch", work)
