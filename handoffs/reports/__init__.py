"""The SLA figures behind the managers' dashboards, their exports and the weekly summary."""
