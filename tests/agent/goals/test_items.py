import pytest

from goalkeep.agent.goals.drafting import Options, goal_again
from goalkeep.agent.goals.items import MAX_ITEMS, read_items
from goalkeep.store.errors import UserError
from goalkeep.store.goal.file import load_replanned_goal

LIKE = """
constraints = ["Keep the API"]
done_condition = ["suite", "objective"]
success_evidence = [{id = "suite", tests = "pytest -q"}, {id = "objective", judge = "Old"}, {run = "make lint"}]
"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def goals(*items, like=None, **options):
        return [chosen.goal for chosen in read_items(list(items), Options(branch=True, **options), tmp_path, like)]

    return goals


def test_each_kind_of_item(read, tmp_path):
    (tmp_path / "job").mkdir()
    (tmp_path / "job/goal.toml").write_text('objective = "From a file"\nsuccess_evidence = "It is so"\n')
    (tmp_path / "TODO.MD").write_bytes("\ufeff- [ ] One\r\n- [x] Done\r\n* Two\r\n".encode())
    (tmp_path / "go.mod").touch()
    goals = read("job", "TODO.MD", "Fix the link in README.md.", "修复解析器", usd=2)
    assert [goal.objective for goal in goals] == [
        "From a file",
        "One",
        "Two",
        "Fix the link in README.md.",
        "修复解析器",
    ]
    assert [[item.subject for item in goal.checks] for goal in goals[:2]] == [[], ["go test ./..."]]
    assert {(goal.branch, goal.on_refusal, goal.budget.usd) for goal in goals} == {(True, "signoff", 2)}


def test_objectives_take_all_else_from_the_goal_that_they_are_like(read, tmp_path):
    (like := tmp_path / "like.toml").write_text(LIKE)
    (goal,) = read("Add a flag", like=like, checks=["./check.sh"], timeout=7)
    assert [item.subject for item in goal.required] == ["pytest -q", "./check.sh", "Add a flag"]
    assert (goal.constraints, {item.timeout for item in goal.checks}) == (("Keep the API",), {7})


def test_what_has_no_check_or_is_too_much_is_refused(read):
    with pytest.raises(UserError, match="--check"):
        read("Add a flag")
    with pytest.raises(UserError, match="at most"):
        read(*["Add a flag"] * (MAX_ITEMS + 1))


def test_what_the_options_set_outlasts_a_replan_from_a_file_and_a_retry(read, tmp_path):
    (goal,) = read("Add a flag", checks=["true"], agent="claude", hosts=["localhost:6379"])
    (file := tmp_path / "new.toml").write_text('objective = "More"\nbranch = false\nsuccess_evidence = "It is so"\n')
    for later in (load_replanned_goal(file, goal), goal_again(goal, Options(default_agent="codex"))):
        assert (later.branch, later.agent, later.allow.hosts) == (True, "claude", ("localhost:6379",))
