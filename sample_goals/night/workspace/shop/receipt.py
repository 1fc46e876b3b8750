from shop import money
from shop.coupons import discount
from shop.shipping import shipping


def receipt(prices, code=""):
    goods = sum(prices) - discount(code, sum(prices))
    return f"Total: {money.fmt(goods + shipping(goods))}"
