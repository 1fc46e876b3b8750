from tinyjson import loads


def test_array():
    assert loads("[1, 2,]") == [1, 2]


def test_array_over_several_lines():
    assert loads('[\n  "a",\n  "b",\n]') == ["a", "b"]


def test_object():
    assert loads('{"a": 1,}') == {"a": 1}


def test_nested():
    assert loads('{"a": [1, {"b": 2,},],}') == {"a": [1, {"b": 2}]}
