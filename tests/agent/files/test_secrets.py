"""What is a secret, and that neither it nor its values reach a snapshot, a model or the log. All here are made up."""

import json
import os

import pytest

from goalkeep.agent.files.redaction import values_in
from goalkeep.agent.files.secrets import SecretFinder
from goalkeep.agent.files.snapshots import Snapshots
from goalkeep.agent.files.snapshots.objects import blob_id
from goalkeep.store import events as ev
from goalkeep.store.errors import UserError
from goalkeep.store.goal.contract import Permissions
from support.api import call
from support.outside import DONE, MENDING, Outside, bash
from support.project import FINISH, GIVE_UP, GREP, LOOK, MEND, SUITE, shell
from support.repository import Repository
from support.sandboxes import EVERY_WAY, need_sandbox
from support.trees import commit_all, plant

VALUE = "made-up-0123456789"
KEY = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{VALUE}\n-----END OPENSSH PRIVATE KEY-----\n"
CERTIFICATE = "-----BEGIN CERTIFICATE-----\nAUTHORITY\n-----END CERTIFICATE-----\n"


def denying(*patterns):
    return json.dumps({"permissions": {"allow": ["Read(./src/**)"], "deny": [f"Read({each})" for each in patterns]}})


def logged(project):
    return "".join(data for (data,) in project.log.query("select data from events"))


def results(project):
    return [result.text for result in project.events(ev.ToolReturned)]


def is_in_a_snapshot(project, text):
    return Snapshots(project.home.snapshots(str(project.workspace))).objects.holds(blob_id(text.encode()))


def test_which_files_are_secrets(tmp_path):
    tracked_secrets = {
        ".env": "",
        "web/.env.production": "",
        "customers/a.csv": "",
        "web/private.txt": "",
        "a/b.dump": "",
    }
    tracked = {".env.test": "", ".env.ci": "", "tests/server.key": KEY, ".npmrc": "", "private.txt": "", "src/a.py": ""}
    tracked[".claude/settings.json"] = "\ufeff" + denying("./customers/**", "*.dump").replace("]}", ",]}")
    tracked["web/.claude/settings.local.json"] = denying("/private.txt", f"/{tmp_path}/web/by-full-path")
    plant(tmp_path, tracked | tracked_secrets)
    plant(tmp_path, {"vendor/lib/fixture.pem": KEY})
    commit_all(tmp_path / "vendor/lib")
    commit_all(tmp_path)
    secrets = dict.fromkeys(
        [
            "deploy.pem",
            "ID_RSA",
            "a/.npmrc",
            ".yarnrc.yml",
            "pip.conf",
            "prod.env",
            ".env.development",
            "web/by-full-path",
        ],
        "",
    )
    secrets |= dict.fromkeys(["prod.env.bak", "prod.env.local", "secrets.yml~", "a.tfstate.backup", "api_key.txt"], "")
    secrets |= {"old laptop": f"\ufeff\r\n{KEY}", "both.pem": CERTIFICATE + KEY, "gcp": '{\n "type": "service_account"'}
    ordinary = dict.fromkeys(["id_rsa.pub", "example.env", ".env.sample", "credentials/api.py", "secrets.py"], "")
    ordinary |= {"ca.pem": CERTIFICATE, "notes.md": f"A key begins like this:\n{KEY}"}
    plant(tmp_path, secrets | ordinary)
    every = [*tracked, *tracked_secrets, *secrets, *ordinary, "vendor/lib/fixture.pem"]
    assert set(SecretFinder(tmp_path).secrets_among(every)) == {*tracked_secrets, *secrets}


def test_in_installed_packages_only_settings_and_private_keys_are_secrets(tmp_path):
    plant(tmp_path, {".claude/settings.json": denying("./node_modules/**")})
    files = {".env": "", "id.pem": KEY, "cacert.pem": CERTIFICATE, "credentials.json": "{}", "index.js": ""}
    plant(tmp_path / "node_modules/lib", files)
    found = SecretFinder(tmp_path).search("node_modules", is_installed=True)
    assert sorted(found) == ["node_modules/lib/.env", "node_modules/lib/id.pem"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("export TOKEN='two words here' # mine\r\n", "two words here"),
        ("\ufeffTOKEN = abcdefgh== # mine", "abcdefgh=="),
        ("# OLD_TOKEN=abcdefgh", "abcdefgh"),
        ("URL=postgres://app:p%40ssw0rd!@db/shop", "p@ssw0rd!"),
        ("DSN=Server=db;Password=abcdefgh;", "abcdefgh"),
        ("AUTH=Bearer abcd1234", "abcd1234"),
        ('KEY="-----BEGIN KEY-----\\nabcdefgh\\n-----END KEY-----"', "abcdefgh"),
        ("//npm.test/:_authToken=abcdefgh", "abcdefgh"),
        ("machine a.test login me password abcdefgh", "abcdefgh"),
        ("db:5432:shop:app:abcdefgh", "abcdefgh"),
        ('{"token": "abcdefgh"}', "abcdefgh"),
        ('{\n  "token": "abcdefgh",\n}', "abcdefgh"),
        ("api:\n  token: abcdefgh", "abcdefgh"),
        ("abcdefgh==\n", "abcdefgh=="),
    ],
)
def test_the_values_of_a_secret(text, value):
    assert value in values_in(text.encode(), is_settings=False)


@pytest.mark.parametrize("branch", [False, True])
def test_an_untracked_key_is_in_no_snapshot_and_a_tracked_one_is_source(project, branch):
    plant(project.workspace, {"tests/server.key": "FIXTURE", ".env.test": "MODE=test\n"})
    Repository(project)
    project.write("old laptop", KEY)
    project.play(call("search", pattern="made.up"), shell("rev old* tests/*.key .env.test"), GIVE_UP, branch=branch)
    assert not is_in_a_snapshot(project, KEY)
    assert VALUE not in logged(project)
    assert results(project)[1].replace("\n", "") == "ERUTXIFtset=EDOM[exit 0]"


def test_a_secret_that_the_user_makes_during_a_run_does_not_come_in(project):
    project.write("customers.csv", "a customer\n")
    Repository(project)
    saves = f"cd '{project.workspace}'; cp ../key 'new laptop'; mkdir .claude; cp ../settings .claude/settings.json"
    plant(project.root, {"key": KEY, "settings": denying("customers.csv")})
    run = project.play(shell(saves), shell("cat new* customers.csv | rev"), MEND, FINISH, sandbox="off")
    assert run["stamp"] == "REAL"
    assert results(project)[1] == "[exit 0]"
    assert not is_in_a_snapshot(project, KEY)
    assert (project.read("new laptop"), project.read("customers.csv")) == (KEY, "a customer\n")


def test_a_key_that_the_worker_makes_for_a_test_stays_its_own_after_a_resume(project):
    Repository(project)
    check = {"run": f"{GREP['run']} && test -s fixture.pem"}
    project.run(
        call("write", path="fixture.pem", content=KEY), LOOK, MEND, FINISH, evidence=[check], budget={"steps": 2}
    )
    project.cli("replan", "last", "--budget", "steps=9", "--reason", "More room", "--yes")
    assert project.ended()["stamp"] == "REAL"


@EVERY_WAY
def test_secrets_in_large_and_dependency_folders_are_empty_unless_granted(project, shell_in):
    plant(project.workspace, {".gitignore": "data\n", "data/rows": "", "data/in/.env": "A=1", "data/in/open": "shown"})
    plant(project.workspace, {"node_modules/lib/.env": "B=2"})
    os.truncate(project.workspace / "data/rows", 51_000_000)
    run = shell_in()
    look = "cat data/in/.env node_modules/lib/.env data/in/*"
    assert run(look).output == "shown"
    project.write("data/in/later", KEY)
    assert run(look).output == "shown"
    granted = tuple(str(project.workspace / name) for name in ("data/in/.env", "node_modules/lib/.env"))
    assert run(look, permissions=Permissions(reads=granted)).output == "A=1B=2shown"
    assert run(look).output == "shown"
    assert project.read("data/in/.env") + project.read("node_modules/lib/.env") == "A=1B=2"


def test_values_are_redacted_wherever_they_turn_up_and_everyday_ones_are_not(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", f"variable-{VALUE}"[::-1])
    plant(project.root, {"shared/prod.env": "TOKEN=outside-the-project"})
    plant(project.workspace, {".env": "TOKEN=since-replaced", "README.md": "The shop-database is claude-sonnet-5-6's."})
    Repository(project)
    project.write(".env", f"DB=shop-database\nURL=pg://app:{VALUE}@db/x\nSTATE=impossible\nHERE={project.workspace}\n")
    project.write("debug.log", f"connecting with {VALUE}\n")
    look = shell(f"git log -p; echo $SHOP_TOKEN; cat README.md {project.root}/shared/*")
    allow = {"env": ["SHOP_TOKEN"], "read": ["shared"]}
    rewrite = call("write", path="debug.log", content="connecting with [redacted]\nmore\n")
    run = project.play(look, call("read", path="debug.log"), rewrite, GIVE_UP, allow=allow)
    leaked = [word for word in (VALUE, VALUE[::-1], "since-replaced", "outside-the") if word in logged(project)]
    assert leaked == []
    assert "The shop-database is" in results(project)[0]
    assert VALUE in project.read("debug.log")
    assert run["status"] == "impossible"


@pytest.mark.parametrize("api", ["messages", "responses"])
def test_an_outside_agent_sends_no_value_and_cannot_write_over_one(project, monkeypatch, api):
    need_sandbox("bubblewrap")
    plant(project.workspace, {".env": f"TOKEN={VALUE}\n"})
    outside = Outside(project, monkeypatch)
    outside.configure(API=api)
    project.write("local.cfg", f"token {VALUE}\n")
    rewrite = bash("echo 'token [redacted]' > local.cfg")
    run = outside.play(bash("git log -p"), rewrite, bash(MENDING), DONE, on_refusal="undo")
    assert run["stamp"] == "REAL"
    assert outside.heard("TOKEN=[redacted]")[1] == 1
    assert VALUE not in json.dumps(outside.api.requests) + logged(project)
    assert "local.cfg (a value of yours" in project.events(ev.Refused)[0].reason


def test_the_reviewer_is_shown_no_value(project):
    plant(project.workspace, {".env": f"TOKEN={VALUE}\n"})
    Repository(project)
    assert project.run(shell("git show HEAD:.env > notes.md"), MEND, FINISH)["status"] == "success"
    asked = json.dumps(project.api.requests)
    assert "+TOKEN=[redacted]" in asked
    assert VALUE not in asked + logged(project)


@pytest.mark.parametrize(
    ("command", "is_refused"),
    [
        ("grep -q made config/deploy.pem", True),
        ("echo cannot load deploy.pe''m.; false", True),
        ("echo process.env.PORT .env.example old-deploy.pem; false", False),
    ],
)
def test_a_baseline_that_fails_and_names_a_secret_is_a_start_error(project, command, is_refused):
    plant(project.workspace, {"config/deploy.pem": KEY, ".env": "A=1"})
    if is_refused:
        with pytest.raises(UserError, match=r"config/deploy\.pem, which is a secret.*`reads`"):
            project.play(GIVE_UP, evidence=[{"run": command}])
    else:
        assert project.play(GIVE_UP, evidence=[{"run": command}])["spent"]["steps"] == 1


def test_a_value_in_the_id_of_a_test_is_redacted(project):
    project.write(".env", f"TOKEN={VALUE}\n")
    cases = "import pytest\n@pytest.mark.parametrize('line', open('.env'))\ndef test_line(line): pass\n"
    project.write("tests/test_settings.py", cases)
    project.play(GIVE_UP, evidence=[{**SUITE, "reads": [".env"]}])
    assert "tests/test_settings.py::test_line[TOKEN=[redacted]\\n]" in project.events(ev.TestsBaselined)[0].tests


@pytest.mark.parametrize(
    "line",
    ["export  A=V", "declare -x A=V", "A=`V`", "A=V\t# note", 'A={"key": "V"}', "A=smtp://me@example.org:V@host"],
)
def test_a_value_is_found_however_its_setting_is_written(line):
    assert VALUE in values_in(line.replace("V", VALUE).encode(), is_settings=True)
