"""People, teams, agents and keys: their tables and reads. `account_actions` changes them."""
