"""An operator who acts at an exact moment of a run that is played in this process."""

import re
from contextlib import closing

from goalkeep.agent.models.scripted import Scripted
from goalkeep.agent.sandbox.sandbox import Sandbox
from goalkeep.store.log.database import Log
from goalkeep.store.log.runs import find_run


class Meanwhile:
    def __init__(self, monkeypatch):
        self._patch = monkeypatch

    def during_command(self, text, *acts, step=None):
        """Each act comes as one more command with this text is about to end, in that step if one is given."""
        run, waiting = Sandbox.run, list(acts)

        def run_and_act(sandbox, tree, argv, *arguments, **options):
            finished = run(sandbox, tree, argv, *arguments, **options)
            if waiting and text in argv[-1] and step in (None, _steps_so_far(sandbox)):
                waiting.pop(0)()
            return finished

        self._patch.setattr(Sandbox, "run", run_and_act)

    def around_command(self, text, before, after):
        """Acts as the first command with this text begins, and as it ends."""
        run, waiting = Sandbox.run, [before]

        def act_and_run(sandbox, tree, argv, *arguments, **options):
            if waiting and text in argv[-1]:
                waiting.pop()()
            return run(sandbox, tree, argv, *arguments, **options)

        self._patch.setattr(Sandbox, "run", act_and_run)
        self.during_command(text, after)

    def during_model_call(self, number, act):
        """Counted from 1."""
        reply, calls = Scripted.reply, []

        def act_and_reply(model, prompt):
            calls.append(prompt)
            if len(calls) == number:
                act()
            return reply(model, prompt)

        self._patch.setattr(Scripted, "reply", act_and_reply)


def _steps_so_far(sandbox):
    with closing(Log(sandbox.home)) as log:
        return find_run(log, "last").summary.spent.steps


def follow_way_back(project, printed):
    """Runs the last command in a text that offers to bring files back."""
    project.cli(*re.findall(r"goalkeep (rewind \w+ --undo \d+)", printed)[-1].split(), "--yes")
