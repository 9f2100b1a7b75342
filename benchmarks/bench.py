"""`./run bench`: Handrail's speed against its targets, as a Markdown table. All on loopback."""

import os
import platform
import resource

import click

from benchmarks import (
    autonomy,
    crowds,
    features,
    idle,
    pages,
    peers,
    reviewing,
    runaway,
    sizes,
    upgrade,
)
from benchmarks.report import HEADING
from benchmarks.servers import Cluster

PARTS = (
    *("peers", "crowds", "runaway", "pages", "features", "reviewing", "sizes"),
    *("autonomy", "autonomy-speed", "idle", "upgrade"),
)


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--rounds", default=3, show_default=True, help="Of the comparison with DBOS.")
@click.option("--seconds", default=8.0, show_default=True, help="For each rate.")
@click.option("--handoffs", default=1_000_000, show_default=True, help="For pages and upgrade.")
@click.option("--calls", default=6000, show_default=True, help="Of the best simulated agent.")
def main(parts, rounds, seconds, handoffs, calls):
    """Measure Handrail against DBOS, with 10,000 at once, its pages, and its other features."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with Cluster.started() as cluster:
        click.echo(
            f"{len(os.sched_getaffinity(0))} cores, Python {platform.python_version()}, PostgreSQL "
            f"{cluster.sql('SHOW server_version')}, fsync {cluster.sql('SHOW fsync')}\n\n{HEADING}"
        )
        runs = {
            "peers": peers.compare(cluster, rounds=rounds, seconds=seconds),
            "crowds": crowds.measure(cluster),
            "runaway": runaway.measure(cluster),
            "pages": pages.measure(cluster, handoffs),
            "sizes": sizes.measure(cluster, seconds),
            "autonomy": autonomy.measure(cluster, calls),
            "autonomy-speed": autonomy.time_allowed_calls(cluster),
            "idle": idle.measure(cluster),
            "features": features.measure(cluster),
            "reviewing": reviewing.measure(cluster),
            "upgrade": upgrade.measure(cluster, handoffs),
        }
        for part in parts or PARTS:
            for figure in runs[part]:
                click.echo(str(figure))


if __name__ == "__main__":
    main()
