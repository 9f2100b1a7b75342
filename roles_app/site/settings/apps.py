"""Apps, middleware, templates and static files."""

from pathlib import Path

from roles_app.site.settings.signin import SIGNIN_APPS, SIGNIN_MIDDLEWARE

# A wheel carries these folders inside this package; a checkout has them at its top.
_SITE = Path(__file__).resolve().parents[1]
ASSETS_DIR = _SITE if (_SITE / "templates").is_dir() else _SITE.parents[1]

DEBUG = False
ROOT_URLCONF = "roles_app.site.http.urls"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "ninja",
    "handoffs.accounts",
    "handoffs",
    "handoffs.audit",
    "handoffs.delivery",
    "handoffs.delivery.slack",
    "handoffs.reports",
    "roles_app",
    "roles_app.conduct",
    *SIGNIN_APPS,
]

# For pages only. The API runs with none.
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "handoffs.pages.once.OnceMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "handoffs.pages.middleware.PageMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    *SIGNIN_MIDDLEWARE,
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

# Served from where they lie, so that there is no collectstatic step.
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS_DIR / "static"]
WHITENOISE_USE_FINDERS = True
