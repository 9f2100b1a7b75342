"""The addresses of this installation: its own, PostgreSQL's and Redis's."""

from urllib.parse import urlsplit

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

from roles_app.site.settings import deployment, env

DATA_DIR = deployment.data_dir()
BASE_URL = deployment.base_url()
REDIS_URL = deployment.redis_url()
SECRET_KEY = deployment.secret_key()

if urlsplit(REDIS_URL).scheme not in ("redis", "rediss", "redis+socket"):
    raise deployment.CannotRun("HANDRAIL_REDIS_URL must look like redis://host:6379/0.")

_host = urlsplit(BASE_URL).hostname or ""
_tls = BASE_URL.startswith("https:")

ALLOWED_HOSTS = [
    f"[{_host}]" if ":" in _host else _host,
    *env.text("ALLOWED_HOSTS").replace(",", " ").split(),
    *("127.0.0.1", "localhost", "[::1]"),
]
CSRF_TRUSTED_ORIGINS = [BASE_URL]

# uvicorn takes the scheme and the caller's address from the X-Forwarded-* headers of these peers
# alone, so Django needs no proxy settings. Only a proxy can make the address an https one.
TRUSTED_PROXIES = (
    env.text("TRUSTED_PROXIES", "127.0.0.1,::1" if _tls else "").replace(",", " ").split()
)

SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _tls
SECURE_SSL_HOST = urlsplit(BASE_URL).netloc
SECURE_REDIRECT_EXEMPT = [r"^(healthz|readyz|metrics)/?$"]
SECURE_HSTS_SECONDS = env.number("HSTS_SECONDS", 365 * 24 * 3600) if _tls else 0
# HSTS for subdomains, and preloading, bind sites that are not Handrail's to decide about.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

try:
    _database = conninfo_to_dict(deployment.database_url())
except ProgrammingError:
    # The parser's own message would repeat the password.
    raise deployment.CannotRun(
        "HANDRAIL_DATABASE_URL must look like postgresql://user:password@host:5432/handrail."
    ) from None

DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": _database.pop("dbname", "handrail"),
        # Each of a process's few threads keeps its connection, which is quicker than a pool.
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            "connect_timeout": 5,
            # Requests share connections, so one that the network has dropped must be noticed.
            "keepalives_idle": 10,
            "keepalives_interval": 2,
            "tcp_user_timeout": 20_000,
            # After a failover, the old primary is refused and the next host in the URL is tried.
            "target_session_attrs": "read-write",
            **_database,
        },
    }
}
