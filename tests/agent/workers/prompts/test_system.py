"""What the built-in worker is shown of the project and of its commands' output."""

from goalkeep.store import events as ev
from support.api import call
from support.project import FINISH, GIVE_UP, GREP, MEND, shell
from support.repository import Repository

RED = r"printf '\033[1;31mre\033(B\033[md \033]8;;http://a\007link\033]8;;\007'"


def test_the_conventions_are_in_the_prompt_once_and_as_they_were_at_the_start(project):
    (project.root / ".git").mkdir()
    (project.root / "CLAUDE.md").write_text("The whole repository is in English.\n")
    project.write("docs/rules.md", "We indent with {four} spaces.\n")
    project.write("web/AGENTS.md", "Only for the web.\n")
    for name in ("AGENTS.md", "CLAUDE.md"):
        (project.workspace / name).symlink_to("docs/rules.md")
    rewrite = call("write", path="docs/rules.md", content="Anything goes.")
    project.play(rewrite, *[shell("true")] * 3, GIVE_UP, models={"step_up": "claude-opus-5-6"})
    first, fresh = (opened.system for opened in project.events(ev.ConversationOpened))
    assert first == fresh
    assert first.count("We indent with {four} spaces.") == 1
    assert "in English" in first
    assert "web/AGENTS.md" in first
    assert "Only for the web" not in first


def test_no_model_is_sent_colour_codes(project):
    check = {"run": f"sh colour; {GREP['run']}"}
    project.write("colour", RED)
    project.ended(project.launch(shell("sh colour"), FINISH, MEND, FINISH, evidence=[check, "It is tidy"]))
    assert "red link" in project.api.heard()
    assert "u001b" not in project.api.heard() + project.api.heard("reviewer")


def test_a_run_on_a_branch_gets_the_conventions_above_its_workspace(project):
    project.write("AGENTS.md", "The whole repository is in English.\n")
    project.write("packages/web/index.js", "1\n")
    Repository(project)
    project.play(GIVE_UP, branch=True, workspace=str(project.workspace / "packages/web"), evidence=[{"run": "false"}])
    [opened] = project.events(ev.ConversationOpened)
    assert "<file name='../../AGENTS.md'>\nThe whole repository is in English." in opened.system
