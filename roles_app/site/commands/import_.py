from pathlib import Path

import click

from roles_app.site.commands._reading import counted
from roles_app.spec import load
from roles_app.spec.compiler import workflow_id
from roles_app.spec.findings import visible
from roles_app.spec.importing.files import import_path


@click.command("import")
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--workflow", help="The workflow's name.  [default: the file's or folder's]")
def command(path: Path, workflow: str | None) -> None:
    """Print a spec made from a RoleSpec, or from Claude Code agent files.

    PATH is one file or a folder. What needs a look goes to stderr. Exits 1 if a file had to be
    left out, or if the spec has errors.
    """
    draft = import_path(path)
    failures = draft.failures
    if draft.roles:
        own_name = path.resolve().name if path.is_dir() else path.stem
        name = workflow_id(workflow or own_name) or "imported"
        text = draft.text(name)
        click.echo(text, nl=False)
        report = load(text.encode(), name=name)
        draft.notes += [f"Line {f.line} of the spec: {f.message}" for f in report.warnings]
        failures += [f"Line {f.line} of the spec: {f.message}" for f in report.errors]
    elif not failures:
        failures.append(f"{path} has no agent file (.md) and no RoleSpec (.json or .yaml).")
    for label, lines in (("note", draft.notes), ("error", failures)):
        for line in lines:
            click.echo(f"{label}: {visible(line)}", err=True)
    click.echo(f"Imported {counted(len(draft.roles), 'role')}.", err=True)
    if failures:
        raise click.exceptions.Exit(1)
