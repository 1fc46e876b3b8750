import random
import re

from order_codes import decode, encode


def check_orders_below(limit):
    for number in [0, limit - 1, *(random.Random(seed).randrange(limit) for seed in range(100))]:
        code = encode(number)
        assert re.fullmatch(r"[A-Za-z0-9]{1,6}", code)
        assert decode(code) == number


def test_a_million_orders():
    check_orders_below(10**6)


def test_32_bit_orders():
    check_orders_below(2**32)


def test_64_bit_orders():
    check_orders_below(2**64)
