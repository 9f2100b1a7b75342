"""The managers' pages. Their figures come from `handoffs.reports`."""
