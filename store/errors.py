"""The one error that is the user's to mend."""


class UserError(Exception):
    """Something cannot be done as asked. The message names the cause and the remedy, and nothing has changed."""


class LogError(UserError):
    """The event log is locked, damaged, full or from a newer goalkeep."""
