from shop import accounts, audit, orders


def test_orders_are_audited():
    book = []
    orders.place(book, "ada", "kettle")
    orders.cancel(book, "ada", "kettle")
    assert book == []
    assert audit.ENTRIES[-2:] == [("ordered kettle", "ada"), ("cancelled kettle", "ada")]


def test_new_account_is_audited():
    accounts.open_account(set(), "grace")
    assert audit.ENTRIES[-1] == ("joined", "grace")


def test_closed_account_is_gone():
    users = {"alan"}
    accounts.close_account(users, "alan")
    assert not users
