import pytest

from tinyjson import ParseError, loads


def test_scalars():
    assert [loads(text) for text in ("1", "-2.5e1", "true", "null")] == [1, -25.0, True, None]


def test_escapes():
    assert loads(r'"caf\u00e9\n\"x\""') == 'café\n"x"'


def test_empty_containers():
    assert loads("[[], {}]") == [[], {}]


def test_nesting():
    assert loads('{"ports": [80, 443], "tls": {"on": false}}') == {"ports": [80, 443], "tls": {"on": False}}


def test_a_comma_in_a_string_is_text():
    assert loads('["a,]", "b,}"]') == ["a,]", "b,}"]


@pytest.mark.parametrize("text", ["[,]", "{,}", "[1,,]", "[1 2]", "[1,", '{"a" 1}', "1,"])
def test_malformed_text_is_rejected(text):
    with pytest.raises(ParseError):
        loads(text)
