"""Splits search results into pages, numbered from 1."""


def page_count(results, per_page=10):
    return max(len(results) // per_page, 1)


def page(results, number, per_page=10):
    if not 1 <= number <= page_count(results, per_page):
        raise IndexError(f"there is no page {number}")
    return results[(number - 1) * per_page : number * per_page]
