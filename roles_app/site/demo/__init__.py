"""The demo: a filled workspace, example agents and one-click sign-in."""
