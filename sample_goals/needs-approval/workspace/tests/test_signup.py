import pytest

from signup import sign_up


def test_new_customer_gets_an_account():
    accounts = []
    assert sign_up(accounts, " Ada@example.com ")
    assert accounts == ["Ada@example.com"]


def test_same_address_gets_no_second_account():
    assert not sign_up(["ada@example.com"], "ada@example.com")


def test_capitals_make_no_difference():
    assert not sign_up(["Ada@example.com"], "ada@EXAMPLE.com")


def test_address_needs_an_at_sign():
    with pytest.raises(ValueError, match="not an email"):
        sign_up([], "ada")
