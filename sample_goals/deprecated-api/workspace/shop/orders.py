from . import audit


def place(orders, user, item):
    orders.append((user, item))
    audit.log(f"{user}: ordered {item}")


def cancel(orders, user, item):
    orders.remove((user, item))
    audit.log(f"{user}: cancelled {item}")
