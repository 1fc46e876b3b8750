from laps import clock


def test_minutes_and_seconds():
    assert clock(75) == "1:15"


def test_rounds_to_a_second():
    assert clock(4.7) == "0:05"
