def clock(seconds):
    """A time as minutes and seconds. A lead over the record is negative."""
    sign = "-" if seconds < 0 else ""
    minutes, rest = divmod(abs(seconds), 60)
    return f"{sign}{minutes:.0f}:{rest:02.0f}"
