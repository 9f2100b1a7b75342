"""Tags and filters for the pages that state a spec's rules."""
