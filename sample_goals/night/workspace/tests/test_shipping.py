from shop.shipping import shipping


def test_just_under_the_threshold_pays():
    assert shipping(4999) == 495


def test_the_threshold_ships_free():
    assert shipping(5000) == 0
