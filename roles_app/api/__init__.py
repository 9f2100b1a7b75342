"""The REST API for roles: parse, call one action or query, answer."""
