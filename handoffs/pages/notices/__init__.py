"""The pages under /notices/."""
