"""Short codes for order numbers, as printed on parcel labels."""

import string

ALPHABET = string.digits + string.ascii_uppercase


def encode(number):
    code = ""
    while number:
        number, digit = divmod(number, len(ALPHABET))
        code = ALPHABET[digit] + code
    return code or ALPHABET[0]


def decode(code):
    number = 0
    for character in code:
        number = number * len(ALPHABET) + ALPHABET.index(character)
    return number
