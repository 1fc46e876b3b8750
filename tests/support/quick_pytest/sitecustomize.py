"""Makes a pytest that a check starts take a third of the time. It is on the PYTHONPATH of the tests' projects.

Such a pytest shares goalkeep's environment, and would load the plugins of goalkeep's own tests.
"""

import atexit
import gc
import sys


def hide_installed_plugins():
    from importlib import metadata

    elsewhere = [folder for folder in sys.path if not folder.endswith("site-packages")]
    visible = list(metadata.distributions(path=elsewhere))
    if "-n" in sys.orig_argv:
        visible.append(metadata.distribution("pytest-xdist"))
    metadata.distributions = lambda: visible


def skip_what_only_adorns_a_failure():
    """Colours are off in a sandbox, and a traceback finds its source without a search of every module."""
    import inspect
    import types

    for name in ("", ".formatters", ".formatters.terminal", ".lexer", ".lexers", ".lexers.diff", ".lexers.python"):
        module = sys.modules[f"pygments{name}"] = types.ModuleType(name)
        vars(module).update(dict.fromkeys(["TerminalFormatter", "Lexer", "DiffLexer", "PythonLexer"], object))
    find_module = inspect.getmodule
    inspect.getmodule = lambda thing, *file: None if inspect.iscode(thing) else find_module(thing, *file)


if any(word.rpartition("/")[2] == "pytest" for word in sys.orig_argv[1:3]):
    gc.disable()
    gc.collect = lambda *_: 0
    atexit.register(gc.freeze)
    hide_installed_plugins()
    skip_what_only_adorns_a_failure()
