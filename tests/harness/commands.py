import subprocess

from roles_app.site.processes import children


def handrail(*arguments, env=None, check=True, timeout=120, **options):
    """Runs the real command, on the test database unless `env` names another data folder.

    It is another process, so it sees only what is committed: use `transactional_db`.
    """
    result = subprocess.run(
        children.python("roles_app.site", *map(str, arguments)),
        env=children.environment() | {name: str(value) for name, value in (env or {}).items()},
        capture_output=True,
        text=True,
        timeout=timeout,
        **options,
    )
    assert not (check and result.returncode), result.stdout + result.stderr
    return result
