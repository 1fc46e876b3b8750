from postage import postage


def test_light_parcel():
    assert postage(120) == 395


def test_limit_belongs_to_its_band():
    assert (postage(2000), postage(2001)) == (695, 1450)


def test_heaviest_band_has_no_limit():
    assert postage(25_000) == 2900
