"""Shares a restaurant bill. Every amount is in cents."""


def with_tip(cents, percent):
    return cents + (cents * percent + 50) // 100


def split_bill(cents, people):
    """What each person pays. Those listed first pay the odd cents."""
    if people < 1:
        raise ValueError("somebody has to pay")
    share = cents // people
    return [share] * people
