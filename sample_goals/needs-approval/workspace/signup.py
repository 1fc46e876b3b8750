"""Creates customer accounts."""


def sign_up(accounts, email):
    """Adds an account for the address unless it has one. Returns whether it did."""
    email = email.strip()
    if "@" not in email:
        raise ValueError(f"not an email address: {email!r}")
    if email in accounts:
        return False
    accounts.append(email)
    return True
