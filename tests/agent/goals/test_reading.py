import pytest
from msgspec.structs import replace

from goalkeep.agent.goals.amending import Options, amend
from goalkeep.agent.goals.file import dump_goal, make_goal, parse_goal
from goalkeep.agent.goals.reading import GoalReader
from goalkeep.store.errors import UserError
from goalkeep.store.goal.contract import Models
from goalkeep.store.settings import Settings

LIKE = """
constraints = ["Keep the API"]
done_condition = ["suite", "objective"]
success_evidence = [{id = "suite", tests = "pytest -q"}, {id = "objective", judge = "Old"}, {run = "make lint"}]
"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def goals(*items, like=None, **options):
        reader = GoalReader(Settings(), Options(branch=True, **options), tmp_path, like)
        return [reader.queued(item).goal for item in items]

    return goals


def test_each_kind_of_item(read, tmp_path):
    (tmp_path / "job").mkdir()
    (tmp_path / "job/goal.toml").write_text('objective = "From a file"\nsuccess_evidence = "It is so"\n')
    (tmp_path / "go.mod").touch()
    goals = read("job", "Fix the link in README.md.", "修复解析器", usd=2)
    assert [goal.objective for goal in goals] == [
        "From a file",
        "Fix the link in README.md.",
        "修复解析器",
    ]
    assert [[item.subject for item in goal.checks] for goal in goals[:2]] == [[], ["go test ./...", "go vet ./..."]]
    assert {(goal.branch, goal.on_refusal, goal.budget.usd) for goal in goals} == {(True, "signoff", 2)}


def test_objectives_take_all_else_from_the_goal_that_they_are_like(read, tmp_path):
    (like := tmp_path / "like.toml").write_text(LIKE)
    (goal,) = read("Add a flag", like=like, checks=["./check.sh"], timeout=7)
    assert [item.subject for item in goal.required] == ["pytest -q", "./check.sh", "Add a flag"]
    assert (goal.constraints, {item.timeout for item in goal.checks}) == (("Keep the API",), {7})


def test_what_has_no_check_is_refused(read):
    with pytest.raises(UserError, match="--check"):
        read("Add a flag")


def test_what_the_options_set_outlasts_a_replan_from_a_file_and_a_retry(read, tmp_path):
    (goal,) = read("Add a flag", checks=["true"], agent="claude", hosts=["localhost:6379"])
    (file := tmp_path / "new.toml").write_text('objective = "More"\nbranch = false\nsuccess_evidence = "It is so"\n')
    for later in (GoalReader(Settings(agent="codex")).replacement(file, goal), amend(goal, Options())):
        assert (later.branch, later.agent, later.allow.hosts) == (True, "claude", ("localhost:6379",))


@pytest.fixture
def frozen(tmp_path, monkeypatch):
    """Makes a goal, on a machine that has only an OpenAI key."""
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    return lambda **fields: make_goal({"objective": "Do it", "success_evidence": "Done", **fields}, tmp_path, tmp_path)


@pytest.mark.parametrize("item", ["job/goal.toml", "job"])
def test_a_check_beside_a_goal_file_is_added_and_required(tmp_path, monkeypatch, item):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "job").mkdir()
    (tmp_path / "job/goal.toml").write_text(f'objective = "Old"\n{LIKE}')
    reader = GoalReader(Settings(), Options(["false"]))
    assert reader.queued(item) == reader.one(item)
    assert [item.subject for item in reader.one(item).goal.required] == ["pytest -q", "Old", "false"]


def test_an_amendment_changes_nothing_that_it_does_not_name(frozen, tmp_path):
    goal = frozen(
        agent="codex", on_refusal="stop", models={"evaluator": Models().evaluator}, allow={"hosts": "packages"}
    )
    (tmp_path / "go.mod").touch()  # a new goal would now get a `setup`
    assert amend(goal, Options(caps={"steps": "1k"})) == replace(goal, budget=replace(goal.budget, steps=1000))


def test_a_goal_that_moves_to_a_branch_still_stops_at_a_refusal(frozen):
    assert amend(frozen(), Options(branch=True)).on_refusal == "stop"


def test_a_sentence_keeps_the_models_of_the_goal_that_it_is_like(frozen, read, tmp_path):
    like = tmp_path / "like.toml"
    like.write_text(f'agent = "codex"\nmodels.evaluator = "{Models().evaluator}"')
    assert read("Add a flag", like=like)[0].models.evaluator == Models().evaluator


@pytest.mark.parametrize(
    ("was", "worker", "agent", "models"),
    [
        ("builtin", "claude-haiku-4-5", "claude", ("claude-haiku-4-5", Models().evaluator)),
        ("builtin", "claude-haiku-4-5", "codex", ("gpt-6.3-astra", "gpt-6.3-astra")),
        ("codex", "gpt-6-luna", "mine", ("gpt-6-luna", "gpt-6-luna")),
        ("codex", "gpt-6-luna", "builtin", (Models().worker, Models().evaluator)),
    ],
)
def test_another_agent_keeps_the_models_that_it_can_call(frozen, was, worker, agent, models):
    goal = amend(frozen(agent=was, models={"worker": worker}), Options(agent=agent))
    assert (goal.models.worker, goal.models.evaluator) == models


def test_a_goal_in_the_editor_reads_back_as_it_was(frozen, tmp_path):
    goal = frozen(agent="codex", models={"evaluator": Models().evaluator}, budget={"minutes": "8s"})
    assert 'minutes = "8s"' in dump_goal(goal)
    assert parse_goal(dump_goal(goal), tmp_path) == goal


@pytest.mark.parametrize(
    ("setting", "line", "option", "message"),
    [
        ("", "", None, "config.toml is empty"),
        ("builtin", 'agent = " "', None, "goal.toml: agent is empty"),
        ("builtin", "", "", "--agent is empty"),
    ],
)
def test_an_empty_agent_is_refused_where_it_was_given(tmp_path, setting, line, option, message):
    file = tmp_path / "goal.toml"
    file.write_text(f'objective = "Do it"\nsuccess_evidence = "Done"\n{line}')
    with pytest.raises(UserError, match=message):
        GoalReader(Settings(agent=setting), Options(agent=option)).file(file)


def test_allowing_packages_finds_the_setup_off_a_branch_too(tmp_path):
    (tmp_path / "go.mod").touch()
    reader = GoalReader(Settings(), Options(hosts=["packages"]), tmp_path)
    assert reader.sentence("Add a flag").goal.setup == "go mod download"
