"""Where this installation keeps its data, and how its servers are reached.

Only `prepare` and the `keep_*` functions write, so settings can be imported with no data folder.
"""

import hashlib
import os
import re
import secrets
import tempfile
from collections.abc import Collection
from pathlib import Path
from urllib.parse import quote, urlsplit

# Each is read from its variable, or else from its file in the data folder.
GENERATED = {
    "HANDRAIL_SECRET_KEY": "secret.key",
    "HANDRAIL_AUDIT_KEY": "audit.key",
    "HANDRAIL_ENCRYPTION_KEY": "encryption.key",
}
KEYS = {
    **GENERATED,
    "HANDRAIL_OLD_AUDIT_KEYS": "audit.old-keys",
    "HANDRAIL_OLD_ENCRYPTION_KEYS": "encryption.old-keys",
}
_SIGNS_OF_USE = ("postgres", "audit.head", "address")
_BETWEEN_KEYS = re.compile(r"[,\n]")
# A socket's whole path may be 103 bytes on macOS, and PostgreSQL adds `/.s.PGSQL.5432`.
_LONGEST_SOCKET_FOLDER = 85

# A parser would take part of such a password for a host or a port, and its errors would quote it.
_STRAY_AT = re.compile(r"postgres(ql)?://[^/@]*[/@][^?]*@")
_REDIS_URL = re.compile(
    r"redis\+socket://[^;]+|rediss?://([^/?#;]*@)?([\w.-]*|\[[\w:]+])(:\d{1,5})?(/\d*)?(\?[^;@]*)?"
)
_ENCODE = "In a password, percent-encode all but letters and digits: @ is %40."


class CannotRun(Exception):
    """The machine or the settings keep a command from running. The message says what to do."""


def configured(name: str) -> str:
    return os.environ.get(name, "").strip()


def empty_settings() -> list[str]:
    """A script may have meant to give them a value."""
    return sorted(n for n in os.environ if n.startswith("HANDRAIL_") and not configured(n))


def _folder(for_root: str, variable: str, under_home: str) -> Path:
    if os.geteuid() == 0:
        return Path(for_root) / "handrail"
    return Path(configured(variable) or Path.home() / under_home) / "handrail"


def default_data_dir() -> Path:
    return _folder("/var/lib", "XDG_DATA_HOME", ".local/share")


def data_dir() -> Path:
    return Path(configured("HANDRAIL_DATA_DIR") or default_data_dir()).expanduser().resolve()


def cache_dir() -> Path:
    """Where the programs of the private servers are installed, once for all data folders."""
    default = _folder("/var/cache", "XDG_CACHE_HOME", ".cache")
    return Path(configured("HANDRAIL_CACHE_DIR") or default).expanduser().resolve()


def socket_dir(folder: Path) -> Path:
    """The name by which `folder/run` is reached: itself, or a link where it would not fit."""
    path = os.fsencode(folder / "run")
    # To libpq, a comma separates two hosts.
    if len(path) <= _LONGEST_SOCKET_FOLDER and quote(path) == os.fsdecode(path):
        return folder / "run"
    return Path(f"/tmp/handrail-{os.geteuid()}-{hashlib.sha256(path).hexdigest()[:16]}")


def database_url() -> str:
    url = configured("HANDRAIL_DATABASE_URL")
    if _STRAY_AT.match(url):
        raise CannotRun(f"HANDRAIL_DATABASE_URL has an @ out of place. {_ENCODE}")
    return url or f"postgresql://handrail@/handrail?host={socket_dir(data_dir())}&port=5432"


def redis_url() -> str:
    url = configured("HANDRAIL_REDIS_URL") or f"redis+socket://{socket_dir(data_dir())}/redis.sock"
    if not _REDIS_URL.fullmatch(url):
        raise CannotRun(
            f"HANDRAIL_REDIS_URL must look like redis://:password@host:6379/0. {_ENCODE}"
        )
    # Left to itself, Celery accepts any certificate.
    if url.startswith("rediss:") and "ssl_cert_reqs=" not in url:
        return f"{url}{'&' if '?' in url else '?'}ssl_cert_reqs=required"
    return url


def use_private_folder(folder: Path) -> None:
    """Points this process and its children at `folder` alone. Call it before Django is set up."""
    for name in ("HANDRAIL_DATABASE_URL", "HANDRAIL_REDIS_URL", "HANDRAIL_BASE_URL", *KEYS):
        os.environ.pop(name, None)
    os.environ["HANDRAIL_DATA_DIR"] = str(folder)


def key(name: str) -> str:
    """Empty until `prepare` has run, and nothing signs with an empty key."""
    return configured(name) or _read(KEYS[name])


def secret_key() -> str:
    return key("HANDRAIL_SECRET_KEY")


def old_keys(name: str) -> list[str]:
    return [each.strip() for each in _BETWEEN_KEYS.split(key(name)) if each.strip()]


def base_url() -> str:
    """The address in links, with no trailing slash: as configured, or as last served."""
    url = (configured("HANDRAIL_BASE_URL") or _read("address")).rstrip("/")
    if not url:
        return "http://127.0.0.1:8000"
    try:
        parts = urlsplit(url)
        extras = parts.path or parts.query or parts.fragment or parts.username
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not extras:
            return url.lower()
    except ValueError:
        pass
    raise CannotRun(
        f"HANDRAIL_BASE_URL must look like https://handrail.example.org, with no path, not '{url}'."
    )


def prepare(*, lost_keys: Collection[str] = (), restoring: bool = False) -> Path:
    """Makes the data folder and its keys. A used folder gets a new key only for a lost one."""
    for name in ("HANDRAIL_AUDIT_KEY", "HANDRAIL_ENCRYPTION_KEY"):
        if _BETWEEN_KEYS.search(key(name)):
            raise CannotRun(f"{name} cannot hold a comma or a line break: they separate old keys.")
    folder = data_dir()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Read before the keys, so that those which another process is making do not look lost.
        was_used = any((folder / sign).exists() for sign in _SIGNS_OF_USE)
        missing = {name: folder / file for name, file in GENERATED.items() if not key(name)}
        if was_used and restoring:  # A backup brings its keys.
            return folder
        for path in missing.values():
            if path.exists():
                path.read_bytes()  # One that may not be read is not missing.
        refusals = [
            f"{path} is missing or empty. Put it back, or set {name}."
            for name, path in missing.items()
            if path.stem not in lost_keys
        ]
        if was_used and refusals:
            options = " ".join(f"--lost-key {path.stem}" for path in missing.values())
            raise CannotRun(
                f"This data folder has been used. {' '.join(refusals)}"
                f" For what is lost for good, run: handrail migrate {options}"
            )
        for name, path in missing.items():
            if path.exists() and not key(name):
                path.unlink(missing_ok=True)
            keep_file(path.name, secrets.token_urlsafe(48), replace=False)
    except OSError as error:
        raise CannotRun(
            f"Cannot use the data folder {folder}: {error.strerror}. "
            "Set HANDRAIL_DATA_DIR to a folder that you may write."
        ) from error
    return folder


def keep_address(url: str) -> None:
    """Lets commands that run beside `serve` print links to it."""
    keep_file("address", url)


def keep_file(name: str, text: str, *, replace: bool = True) -> None:
    """Writes a private file in the data folder, whole or not at all."""
    handle, draft = tempfile.mkstemp(dir=data_dir(), prefix=f".{name}.")
    try:
        with open(handle, "w") as file:
            file.write(f"{text}\n")
            file.flush()
            os.fsync(handle)
        (os.replace if replace else os.link)(draft, data_dir() / name)
    except FileExistsError:
        pass  # Another command was first, and both must use the same.
    finally:
        Path(draft).unlink(missing_ok=True)


def _read(name: str) -> str:
    try:
        return (data_dir() / name).read_text("utf-8-sig").strip()
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return ""
    except UnicodeError:
        raise CannotRun(f"{data_dir() / name} is not UTF-8 text. Put the right one back.") from None
