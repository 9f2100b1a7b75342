"""Every change to people, teams, agents and keys.

`actor` is a `Person`, whose rights are checked as they are now, or the name of something that is
trusted already, such as the command line.
"""

from handoffs.account_actions.links import first_run_link

__all__ = ["first_run_link"]
