"""The demo's accounts, and its one-click sign-in."""
