"""SLA figures and the managers' dashboards."""
