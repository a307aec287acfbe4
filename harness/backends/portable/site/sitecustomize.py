"""Python imports this at start-up, since the supervisor has put its folder on PYTHONPATH. It starts the agent."""

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec

_FOLDER = os.path.dirname(__file__)


def _start_agent() -> None:
    # The target's interpreter need not have the harness, so the agent is imported as a package of its own.
    package = type(sys)("hermes_harness_agent")
    package.__spec__ = ModuleSpec(package.__name__, None, is_package=True)
    package.__path__ = [os.path.join(os.path.dirname(_FOLDER), "agent")]
    sys.modules[package.__name__] = package
    import_module("hermes_harness_agent.start").start(_FOLDER)


def _import_the_one_hidden() -> None:
    ours = sys.modules.pop(__name__)
    sys.path[:] = [folder for folder in sys.path if folder != _FOLDER]
    try:
        import_module(__name__)
    except ModuleNotFoundError:
        sys.modules[__name__] = ours


if __name__ == "sitecustomize":
    sys.dont_write_bytecode = True
    try:
        _start_agent()
    except BaseException as error:
        # Python would print the error and go on, with nothing to keep the program inside its case.
        os.write(2, f"the harness's agent could not start: {error!r}\n".encode())
        os._exit(125)
    _import_the_one_hidden()
