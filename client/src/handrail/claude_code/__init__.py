"""The hook for Claude Code.

It starts for every tool call, and importing `json`, `typing` or `argparse` would double its time.
So `hook`, `options`, `tool_calls`, `state` and `fast_path`, which answer a call that is simply
allowed, import almost nothing. Everything else is left to `events`.
"""
