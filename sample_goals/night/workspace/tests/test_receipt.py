from shop.receipt import receipt


def test_small_order_pays_for_shipping():
    assert receipt([1000, 250]) == "Total: $17.45"


def test_coupon_comes_off_the_goods():
    assert receipt([10000], "SPRING") == "Total: $90.00"
