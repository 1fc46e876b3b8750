"""Loaded by every Python of a test command, so that `-m unittest` finds the wrapper, also behind `make`."""

# pyright: basic
import os
import sys

HERE = os.path.dirname(__file__)  # noqa: PTH120 (pathlib would slow every start)


class Finder:
    @staticmethod
    def find_spec(name, _path=None, _target=None):
        if name != "unittest.__main__" or "GOALKEEP_UNITTEST" not in os.environ:
            return None
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, HERE + "/goalkeep_canary_unittest.py")


def load_the_shadowed_one():
    """The project or the system may have a module of this name too."""
    from importlib.machinery import PathFinder

    spec = PathFinder.find_spec(__name__, [folder for folder in sys.path if folder != HERE])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules[__name__] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


if sys.version_info[0] > 2:  # noqa: UP036 (a build may still start Python 2)
    sys.meta_path.insert(0, Finder)
    load_the_shadowed_one()
