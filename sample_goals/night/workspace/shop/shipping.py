FEE = 495
FREE_FROM = 5000


def shipping(cents):
    return 0 if cents >= FREE_FROM else FEE
