"""Splits JSON text into tokens."""

import re

TOKEN = re.compile(r'\s*([\[\]{}:,]|"(?:[^"\\]|\\.)*"|-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|true|false|null)')


class ParseError(ValueError):
    pass


class Tokens:
    def __init__(self, text):
        self.text = text.rstrip()
        self.position = 0

    def peek(self):
        """The next token, or None at the end."""
        if self.position == len(self.text):
            return None
        match = TOKEN.match(self.text, self.position)
        if not match:
            raise self.error("a token")
        return match[1]

    def take(self):
        token = self.peek()
        if token is None:
            raise self.error("more text")
        self.position = self.text.index(token, self.position) + len(token)
        return token

    def accept(self, token):
        """Takes the next token if it is this one."""
        return self.peek() == token and bool(self.take())

    def expect(self, token):
        if not self.accept(token):
            raise self.error(repr(token))

    def error(self, wanted):
        return ParseError(f"expected {wanted} at offset {self.position}")
