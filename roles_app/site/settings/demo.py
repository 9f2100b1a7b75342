"""The demo's one-click sign-in. Only `handrail demo` turns it on, for its own data folder."""

from roles_app.site.settings import env

DEMO = env.flag("DEMO")
if DEMO:
    LOGIN_URL = "/demo/"
