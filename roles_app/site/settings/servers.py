"""The addresses of this installation: its own, PostgreSQL's and Redis's."""

from psycopg.conninfo import conninfo_to_dict

from roles_app.site import home

DATA_DIR = home.data_dir()
BASE_URL = home.base_url()
REDIS_URL = home.redis_url()
SECRET_KEY = home.secret_key()
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]

_database = conninfo_to_dict(home.database_url())
# A prepared statement keeps its plan. One made while a table was nearly empty would go on
# scanning it, however fast it grew, until the next ANALYZE. JIT costs more than any query here.
_PLANNER = "-c enable_seqscan=off -c jit=off"

DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": _database.pop("dbname", "handrail"),
        # Each of a process's few threads keeps its connection, which is quicker than a pool.
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            "connect_timeout": 5,
            **_database,
            "options": f"{_PLANNER} {_database.get('options', '')}".strip(),
            "prepare_threshold": 0,
        },
    }
}
