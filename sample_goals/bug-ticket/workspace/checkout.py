"""Prices a basket. Every amount is in cents."""

FREE_DELIVERY_FROM = 5000
DELIVERY = 495


def total(prices):
    goods = sum(prices)
    return goods if goods > FREE_DELIVERY_FROM else goods + DELIVERY
