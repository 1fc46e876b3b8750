"""The audit trail."""

import warnings

ENTRIES = []


def record(event, *, user):
    ENTRIES.append((event, user))


def log(line):
    """Deprecated. It takes "user: event"."""
    warnings.warn("use record(event, user=...)", DeprecationWarning, stacklevel=2)
    user, event = line.split(": ", 1)
    record(event, user=user)
