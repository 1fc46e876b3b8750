"""Builds Python values from tokens."""

import re

from .tokens import Tokens

WORDS = {"true": True, "false": False, "null": None}
ESCAPES = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}


def loads(text):
    tokens = Tokens(text)
    value = parse_value(tokens)
    if tokens.peek() is not None:
        raise tokens.error("the end")
    return value


def parse_value(tokens):
    token = tokens.take()
    if token == "[":
        return parse_array(tokens)
    if token == "{":
        return parse_object(tokens)
    if token in WORDS:
        return WORDS[token]
    if token.startswith('"'):
        return unquote(token)
    if token in "]}:,":
        raise tokens.error("a value")
    return int(token) if token.lstrip("-").isdigit() else float(token)


def parse_array(tokens):
    items = []
    if tokens.accept("]"):
        return items
    while True:
        items.append(parse_value(tokens))
        if not tokens.accept(","):
            tokens.expect("]")
            return items


def parse_object(tokens):
    members = {}
    if tokens.accept("}"):
        return members
    while True:
        key = tokens.take()
        if not key.startswith('"'):
            raise tokens.error("a key")
        tokens.expect(":")
        members[unquote(key)] = parse_value(tokens)
        if not tokens.accept(","):
            tokens.expect("}")
            return members


def unquote(token):
    def unescape(match):
        return chr(int(match[1], 16)) if match[1] else ESCAPES.get(match[2], match[2])

    return re.sub(r"\\(?:u([0-9a-fA-F]{4})|(.))", unescape, token[1:-1])
