from . import audit


def open_account(accounts, user):
    accounts.add(user)
    audit.log(f"{user}: joined")


def close_account(accounts, user, closed_by=None):
    accounts.discard(user)
    audit.log(": ".join([closed_by or user, "closed " + user]))
