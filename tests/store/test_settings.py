from decimal import Decimal

import pytest

from goalkeep.agent.goals.file import make_goal
from goalkeep.store.errors import UserError
from goalkeep.store.home import Home
from goalkeep.store.settings import Settings


@pytest.fixture
def home(tmp_path):
    return Home.at(tmp_path)


def read(home, text):
    home.settings_file.write_bytes(text.encode())
    return home.settings()


def test_with_no_file_the_defaults_hold(home):
    assert home.settings() == Settings()


def test_settings_are_read_as_people_type_them_and_afresh_each_time(home):
    settings = read(home, '\ufeffdaily_usd = "$20"\r\nnotify = "my-notifier"\r\nsandbox = "Landlock"\r\n')
    assert (settings.daily_usd, settings.notify, settings.sandbox) == (20, ("my-notifier",), "landlock")
    assert read(home, "daily_usd = 0").daily_usd == 0


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("daily = 5", "did you mean `daily_usd`?"),
        ("daily_usd = -1", "from 0 to"),
        ("daily_usd = nan", "daily_usd"),
        ("daily_usd = inf", "daily_usd"),
        ('enabled = "no"', "expected true or false"),
        ('sandbox = "off"', "choose from auto"),
        ('notify = "notify-send done"', "each argument apart"),
        ("[prices.mine]\ninput = 1", "prices.mine lacks the key `output`"),
        ("[prices.mine]\ninput = -1\noutput = 1", "prices.mine.input"),
        ("[prices.mine]\ninput = 1\noutput = 1\nenabled = false", "belongs at the top of the file"),
        ("#" * 300_000, "256 KB"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_settings_name_their_file_and_cause(home, text, named):
    with pytest.raises(UserError) as raised:
        read(home, text)
    assert named in str(raised.value)
    assert str(home.settings_file) in str(raised.value)


def test_a_broken_link_to_the_settings_does_not_lift_the_daily_cap(home):
    home.settings_file.symlink_to("moved.toml")
    with pytest.raises(UserError, match="cannot read it"):
        home.settings()


def test_a_price_in_the_settings_overrides_the_table_and_a_model_with_none_is_refused(home):
    settings = read(home, '[prices."claude-sonnet-5-6"]\ninput = "$1.50"\noutput = 7')

    def prices(worker):
        document = {"objective": "Do it", "success_evidence": "It is done", "models": {"worker": worker}}
        return settings.prices_for(make_goal(document, home.state, home.state))

    assert prices("claude-sonnet-5-6")["claude-sonnet-5-6"].input == Decimal("1.5")
    with pytest.raises(UserError, match=r"has no price.*\(`claude-opus-5-6`\?\)"):
        prices("claude-opus-5.6")
