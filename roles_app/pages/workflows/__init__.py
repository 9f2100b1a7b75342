"""Pages for workflows, roles and runs."""
