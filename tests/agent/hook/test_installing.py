"""Adding the hook to an agent's settings."""

import json
from pathlib import Path

import pytest

from goalkeep.agent.hook.installing import install
from goalkeep.store.errors import UserError

PROGRAM = Path("/my tools/goalkeep")


def commands(file, event):
    return [handler["command"] for group in json.loads(file.read_text())["hooks"][event] for handler in group["hooks"]]


def test_it_keeps_the_settings_their_link_and_their_mode(tmp_path):
    kept = tmp_path / "dotfiles.json"
    mine = {"hooks": [{"type": "command", "command": "say done"}]}
    kept.write_text("\ufeff" + json.dumps({"model": "opus", "hooks": {"Stop": [mine]}}))
    kept.chmod(0o600)
    (tmp_path / "settings.json").symlink_to(kept)
    assert install(tmp_path / "settings.json", PROGRAM)
    assert commands(kept, "Stop") == ["say done", "'/my tools/goalkeep' hook"]
    assert json.loads(kept.read_text())["model"] == "opus"
    assert kept.stat().st_mode & 0o777 == 0o600
    assert not install(tmp_path / "settings.json", PROGRAM)


def test_a_hook_that_is_there_keeps_its_options_and_gets_the_new_path(tmp_path):
    file = tmp_path / "new/hooks.json"
    install(file, PROGRAM)
    file.write_text(file.read_text().replace(' hook"', ' hook --review"'))
    install(file, Path("/bin/goalkeep"))
    assert commands(file, "SessionStart") == ["/bin/goalkeep hook --review"]


@pytest.mark.parametrize("text", ['{"hooks": ', "[]", '{"hooks": {"Stop": {}}}', "// mine\n{}"])
def test_settings_that_cannot_be_parsed_stay_as_they_are(tmp_path, text):
    file = tmp_path / "settings.json"
    file.write_text(text)
    with pytest.raises(UserError, match="left as it is"):
        install(file, PROGRAM)
    assert file.read_text() == text
