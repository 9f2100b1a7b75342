"""Django's settings, one topic a file. Each `HANDRAIL_*` setting is an environment variable."""

from roles_app.site.settings.addresses import *  # noqa: F403
from roles_app.site.settings.apps import *  # noqa: F403
from roles_app.site.settings.limits import *  # noqa: F403
from roles_app.site.settings.mail import *  # noqa: F403
from roles_app.site.settings.operations import *  # noqa: F403
from roles_app.site.settings.signin import *  # noqa: F403

# isort: split
from roles_app.site.settings.demo import *  # noqa: F403
