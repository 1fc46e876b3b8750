import pytest

from bills import split_bill, with_tip


def test_tip_is_rounded_to_the_nearest_cent():
    assert with_tip(1999, 15) == 2299


def test_even_split():
    assert split_bill(900, 3) == [300, 300, 300]


def test_one_odd_cent():
    assert split_bill(1000, 3) == [334, 333, 333]


def test_several_odd_cents():
    assert split_bill(1003, 4) == [251, 251, 251, 250]


def test_fewer_cents_than_people():
    assert split_bill(2, 3) == [1, 1, 0]


def test_nobody_to_pay():
    with pytest.raises(ValueError, match="somebody"):
        split_bill(100, 0)
