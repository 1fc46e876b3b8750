from support.project import FINISH, MEND, MENDED


def test_a_fix_ends_real_through_the_sdk(project):
    run = project.run(MEND, FINISH)
    assert (run["status"], run["stamp"]) == ("success", "REAL")
    assert project.read("numbers_lib.py") == MENDED
    assert run["spent"]["usd"] == float(project.api.billed)


def test_a_fix_ends_real_with_scripted_models(project):
    run = project.play(MEND, FINISH)
    assert (run["status"], run["stamp"], run["simulated"]) == ("success", "REAL", True)
