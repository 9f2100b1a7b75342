"""Installs PostgreSQL and Redis from conda-forge, once, into the shared cache."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

from roles_app.site.processes import lock_files
from roles_app.site.settings import deployment


def find(package: str, version: str) -> Path:
    """The folder of the package's programs."""
    prefix = deployment.cache_dir() / f"{package}-{version}"
    finished = prefix / ".installed"
    if finished.exists():
        return prefix / "bin"

    # Under root, the programs are run by another user.
    umask = os.umask(0o022)
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with lock_files.locked(prefix.parent / "install.lock"):
            if not finished.exists():
                print(f"Installing {package} {version} into {prefix} ...", file=sys.stderr)
                shutil.rmtree(prefix, ignore_errors=True)
                asyncio.run(_install(f"{package} {version}.*", prefix))
                finished.touch()
    except Exception as error:
        raise deployment.CannotRun(
            f"Could not install {package} {version} from conda-forge into {prefix}: {error}. "
            "Check the network and HANDRAIL_CACHE_DIR, or use your own servers through "
            "HANDRAIL_DATABASE_URL and HANDRAIL_REDIS_URL."
        ) from error
    finally:
        os.umask(umask)
    return prefix / "bin"


async def _install(spec: str, prefix: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    downloads = prefix.parent / "downloads"
    records = await solve(
        [deployment.configured("HANDRAIL_CONDA_CHANNEL") or "conda-forge"],
        [spec],
        gateway=Gateway(cache_dir=downloads / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, cache_dir=downloads, show_progress=sys.stderr.isatty())
