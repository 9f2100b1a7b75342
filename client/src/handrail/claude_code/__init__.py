"""The hook for Claude Code. It starts once a tool call, so it imports nothing heavy."""
