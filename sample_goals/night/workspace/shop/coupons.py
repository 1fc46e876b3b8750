PERCENT_OFF = {"SPRING": 10, "STAFF": 25}


def discount(code, cents):
    return cents * PERCENT_OFF.get(code, 0) // 100
