import pytest

from paging import page, page_count


def test_full_pages():
    results = list(range(20))
    assert page_count(results) == 2
    assert page(results, 2) == results[10:]


def test_no_results_make_one_empty_page():
    assert page([], 1) == []


def test_page_past_the_end():
    with pytest.raises(IndexError):
        page(list(range(20)), 3)
