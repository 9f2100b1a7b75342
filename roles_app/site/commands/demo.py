import shutil
import threading
from pathlib import Path

import click

from roles_app.site.processes import manager
from roles_app.site.processes.children import Child
from roles_app.site.settings import deployment


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--fresh", is_flag=True, help="Forget what was done in earlier demos.")
def command(port: int, fresh: bool) -> None:
    """Show a filled workspace on this machine, with example agents at work.

    Its data lies beside the real data folder, and is all made up. Ctrl-C stops it.
    """
    folder = demo_folder()
    if fresh and folder.exists():
        with manager.alone_in(folder):
            shutil.rmtree(folder)
    manager.serve(
        port=port, data_dir=folder, env={"HANDRAIL_DEMO": "1"}, set_up=_set_up, on_ready=_welcome
    )


def demo_folder() -> Path:
    real = deployment.data_dir()
    return real.with_name(f"{real.name}-demo")


def _set_up() -> list[Child]:
    from roles_app.site.demo.workspace import set_up

    click.echo("Filling the demo's workspace…", err=True)
    return set_up()


def _welcome(url: str) -> None:
    welcome = f"\nOpen {url} and choose who to be. The agents say here what they are doing.\n"
    click.echo(welcome)
    # The agents' first round scrolls it out of sight.
    again = threading.Timer(6, click.echo, [welcome])
    again.daemon = True
    again.start()
