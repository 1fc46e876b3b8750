"""Makes a pytest that a check starts take a third of the time. It is on the PYTHONPATH of the tests' projects.

Such a pytest shares goalkeep's environment, and would load the plugins of goalkeep's own tests.
"""

import atexit
import gc
import sys

UNWANTED = ["asyncio", "anyio", "hypothesispytest", "timeout"]


def leave_out_plugins():
    from _pytest import config

    unwanted = UNWANTED if "-n" in sys.orig_argv else [*UNWANTED, "xdist", "xdist.looponfail"]
    get_config = config.get_config

    def get_lean_config(*arguments, **options):
        made = get_config(*arguments, **options)
        for name in unwanted:
            made.pluginmanager.set_blocked(name)
        return made

    config.get_config = get_lean_config


if any(word.rpartition("/")[2] == "pytest" for word in sys.orig_argv[1:3]):
    gc.disable()
    gc.collect = lambda *_: 0
    atexit.register(gc.freeze)
    leave_out_plugins()
