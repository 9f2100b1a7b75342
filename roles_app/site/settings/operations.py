"""Logs, metrics, the audit chain, encryption and retention."""

import sys

from roles_app.site.settings import deployment, env

AUDIT_KEY = deployment.key("HANDRAIL_AUDIT_KEY")
OLD_AUDIT_KEYS = deployment.old_keys("HANDRAIL_OLD_AUDIT_KEYS")
AUDIT_HEAD_FILE = deployment.data_dir() / "audit.head"
ENCRYPTION_KEY = deployment.key("HANDRAIL_ENCRYPTION_KEY")
OLD_ENCRYPTION_KEYS = deployment.old_keys("HANDRAIL_OLD_ENCRYPTION_KEYS")

RETENTION_DAYS = env.number("RETENTION_DAYS", 0, most=365_000)  # 0 keeps everything
RECORD_DAYS = env.number("RECORD_DAYS", RETENTION_DAYS, most=365_000)
DELETES_OLDER_RECORDS = bool(env.text("RECORD_DAYS"))  # those that 0.1.0 wrote
METRICS_TOKEN = env.text("METRICS_TOKEN")
ACCESS_LOG = env.flag("ACCESS_LOG")
LOG_ERROR_TEXT = env.flag("LOG_ERROR_TEXT")

_format = env.choice("LOG_FORMAT", "text" if sys.stderr.isatty() else "json", "json", "text")
_level = env.choice("LOG_LEVEL", "info", "debug", "info", "warning", "error").upper()

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "safe": {
            "()": "roles_app.site.operations.logs.Formatter",
            "as_json": _format == "json",
            "error_text": LOG_ERROR_TEXT,
        }
    },
    "filters": {"hush": {"()": "roles_app.site.operations.logs.Hush"}},
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "formatter": "safe", "filters": ["hush"]}
    },
    # Libraries stay at warnings whatever the level: below that they log URLs and statements.
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "handoffs": {"level": _level},
        "roles_app": {"level": _level},
        # Without Django's own handlers, which would mail whole requests to ADMINS.
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},
        # Apprise quotes the URLs of chat channels, which are secrets. Attempts are in the database.
        "apprise": {"level": "CRITICAL"},
    },
}
