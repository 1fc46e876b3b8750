"""Compares binary_gap() with a slow and obvious version, on numbers that the worker's tests do not name."""

from itertools import pairwise

from binary_gap import binary_gap

for number in [*range(1, 3000), 3**90, 2**200 + 2]:
    ones = [bit for bit in range(number.bit_length()) if number >> bit & 1]
    assert binary_gap(number) == max((high - low - 1 for low, high in pairwise(ones)), default=0), number
