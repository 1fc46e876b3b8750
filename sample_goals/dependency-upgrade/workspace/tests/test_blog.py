from blog import post_url


def test_one_word_title():
    assert post_url(2025, "Hello!") == "/2025/hello"


def test_published_address_stays_the_same():
    assert post_url(2024, "Ten Ways to Brew Tea") == "/2024/ten_ways_to_brew_tea"
