"""`goalkeep demo night`, and the morning that it prints."""

import json

NO_KEY_AND_NO_NAME = {"ANTHROPIC_API_KEY": None, "GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}


def test_two_land_one_fails_beside_them_and_one_waits(project):
    def cli(*arguments, **options):
        return json.loads(project.cli(*arguments, "--json", env=NO_KEY_AND_NO_NAME, **options).stdout)

    runs = cli("demo", "night")
    rename, coupons, reminder, _ = (run["id"] for run in runs)
    assert [run["stamp"] for run in runs] == ["REAL", "REAL", "REAL", "HANDED OFF"] and runs[3]["reason"] == "signoff"

    listed = project.cli("ls")
    assert listed.stdout.count("REAL, to land") == 3 and "needs you, signoff" in listed.stdout
    assert f"goalkeep land {rename} {coupons} {reminder}\n" in listed.stderr and "simulated for 4 runs" in listed.stderr

    landings = cli("land", rename, coupons, reminder, "--yes", code=3)
    assert [one["landed"] for one in landings] == [True, True, False] and "test_reminder" in landings[2]["why"]
    listed = project.cli("ls")
    assert listed.stdout.count("REAL, landed") == 2 and "REAL, left out" in listed.stdout
    assert "goalkeep land" not in listed.stderr and f"{runs[3]['id']}, {reminder}" in listed.stderr
    handover = json.loads(project.cli("handover", reminder, "--format", "json").stdout)
    assert "test_reminder" in handover["left_out"] and handover["next"][1]["command"] == f"goalkeep retry {reminder}"
    assert not any(project.api.requests.values())
