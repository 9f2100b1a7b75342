"""People, teams, agents and their keys."""
