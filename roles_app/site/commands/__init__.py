"""The commands of `handrail`: each module here exposes one, as `command`."""
