import sys

if not __package__:  # run by its path, as the hook's settings do, with no site-packages
    sys.path.append(__file__[: -len("/handrail/__main__.py")])

from handrail.cli import main

sys.exit(main())
