"""Finds the role files at a path, and reads each by its type."""

from pathlib import Path

from roles_app.spec import reader
from roles_app.spec.checks.sizes import MOST_ROLES
from roles_app.spec.findings import Findings, Unreadable
from roles_app.spec.importing import front_matter
from roles_app.spec.importing.agents import add_agent
from roles_app.spec.importing.draft import CannotImport, Draft
from roles_app.spec.importing.rolespecs import add_role_spec, is_role_spec, with_json_names
from roles_app.spec.loading import MAX_BYTES

SUFFIXES = (".md", ".markdown", ".json", ".yaml", ".yml")


def import_path(path: Path) -> Draft:
    """A file that cannot be read goes into `failures`, and the others are still imported."""
    draft = Draft()
    folder = path.is_dir()
    files = sorted(filter(_wanted, path.rglob("*"))) if folder else [path]
    for file in files:
        name = file.relative_to(path) if folder else file
        try:
            if not _add_file(draft, file):
                skipped = f"{name}: It is neither an agent file with front matter nor a RoleSpec."
                (draft.notes if folder else draft.failures).append(skipped)
        except (CannotImport, Unreadable) as error:
            draft.failures.append(f"{name}: {error}")
        except OSError as error:
            draft.failures.append(f"{name}: {error.strerror}.")
    draft.add_missing_targets()
    draft.fit(MAX_BYTES)
    if len(draft.roles) > MOST_ROLES:
        message = f"There are {len(draft.roles):,} roles, and a spec takes {MOST_ROLES:,}."
        draft.failures.append(f"{message} Import one folder at a time.")
    return draft


def _plugin_of(file: Path) -> str:
    """The name of the Claude Code plugin whose `agents` folder holds the file."""
    for folder in file.resolve().parents:
        manifest = folder.parent / ".claude-plugin" / "plugin.json"
        if folder.name == "agents" and manifest.is_file():
            text = reader.decode(manifest.read_bytes(), max_bytes=MAX_BYTES)
            data = reader.read(text, Findings(), max_weight=2 * MAX_BYTES)
            return str((isinstance(data, dict) and data.get("name")) or folder.parent.name)
    return ""


def _wanted(file: Path) -> bool:
    return file.suffix.lower() in SUFFIXES and not file.name.startswith(".") and file.is_file()


def _add_file(draft: Draft, file: Path) -> bool:
    with file.open("rb") as stream:
        text = reader.decode(stream.read(MAX_BYTES + 1), max_bytes=MAX_BYTES)
    if "\0" in text:
        raise CannotImport("It holds a NUL character. Save it as UTF-8 text.")
    if file.suffix.lower() in (".md", ".markdown"):
        parts = front_matter.split(text)
        # Other Markdown has front matter too, and a page with no `tools` would get them all.
        if parts is None or not parts[0].keys() & {"name", *front_matter.GRANTS}:
            return False
        add_agent(draft, *parts, file.stem, _plugin_of(file))
        return True
    found = Findings()
    data = reader.read(text, found, max_weight=2 * MAX_BYTES)
    specs = [*map(with_json_names, data if isinstance(data, list) else [data])]
    if not specs or not all(map(is_role_spec, specs)):
        return False
    for finding in found.in_order():
        raise Unreadable(finding.code, finding.line, finding.message)
    for spec in specs:
        add_role_spec(draft, spec)
    return True
