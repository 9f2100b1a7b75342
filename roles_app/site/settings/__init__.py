"""What the operator sets. `main` is Django's settings module; `deployment` needs no Django."""
