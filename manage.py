#!/usr/bin/env python
"""Django's own commands, for developers. Operators use `./run`."""

import os
import sys

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "roles_app.site.settings.main")
    from django.core.management import execute_from_command_line

    execute_from_command_line(sys.argv)
