"""MCP, on the official SDK: a server whose tools are a role, and a gateway for other servers."""
