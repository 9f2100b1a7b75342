from handoffs import clock
from handoffs.models import Version, Workflow
from roles_app.actions.upgrading import upgrade_versions


def store_source(name, source):
    """A current version that an earlier release applied, so today's `check` has no say in it."""
    workflow = Workflow.objects.create(name=name)
    workflow.current = Version.objects.create(
        workflow=workflow, number=1, source=source, applied_at=clock.now(), applied_by="test"
    )
    workflow.save()
    upgrade_versions()
    return workflow.current
