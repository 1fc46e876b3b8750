"""`goalkeep demo night`, and the morning that it prints."""

import json

NO_KEY_AND_NO_NAME = {"ANTHROPIC_API_KEY": None, "GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}


def test_an_objection_is_mended_a_run_is_redone_and_it_all_lands(project):
    def cli(*arguments, **options):
        return project.cli(*arguments, "--json", env=NO_KEY_AND_NO_NAME, **options)

    played = cli("demo", "night")
    rename, coupons, reminder, shipping, redo = json.loads(played.stdout)
    assert [probe.get("mended", False) for probe in coupons["review"]["probes"]] == [False, True]
    assert "it was mended: A cart with no coupon" in played.stderr
    assert (reminder["fits"], reminder["replaced_by"]) == (False, redo["id"])
    assert redo["after"] == [rename["id"], coupons["id"]]
    assert (shipping["reason"], shipping["fits"]) == ("signoff", True)

    listed = project.cli("ls").stdout
    assert listed.count("REAL, to land") == 3
    assert "REAL, replaced" in listed

    landings = json.loads(cli("land", "--all", "--yes", cwd=rename["workspace"]).stdout)
    assert [one["id"] for one in landings if one["landed"]] == [rename["id"], coupons["id"], redo["id"]]
    (again,) = json.loads(cli("land", reminder["id"], "--yes").stdout)
    assert again["id"] == redo["id"]
    project.cli("approve", shipping["id"], "--land", env=NO_KEY_AND_NO_NAME)
    assert project.show(shipping["id"])["landed"]
    assert not any(project.api.requests.values())
