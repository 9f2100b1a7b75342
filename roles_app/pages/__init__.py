"""Every page that needs the spec: workflows and runs, administration, and the demo's sign-in."""
