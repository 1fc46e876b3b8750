import pytest

from binary_gap import binary_gap


@pytest.mark.parametrize(("number", "gap"), [(0b1001, 2), (0b1000010001, 4), (0b10100, 1)])
def test_longest_gap(number, gap):
    assert binary_gap(number) == gap


@pytest.mark.parametrize("number", [1, 0b1111, 0b100000])
def test_no_gap(number):
    assert binary_gap(number) == 0


@pytest.mark.parametrize("value", [0, -9, 9.0, "9", None])
def test_other_input_is_rejected(value):
    with pytest.raises((TypeError, ValueError)):
        binary_gap(value)
