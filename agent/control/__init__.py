"""Everything that an operator can do, shared by the commands and the console's keys.

Each action raises UserError, with nothing changed, if it does not fit the run's state.
"""
