import json

import click

from roles_app.spec.schema.workflow import Workflow


@click.command()
def command() -> None:
    """Print the JSON Schema of a spec, for an editor's completion and hints."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    click.echo(json.dumps(dialect | Workflow.model_json_schema(), indent=2))
