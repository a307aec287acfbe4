"""Lets a project have a module of its own called `harness`. Ours has that name only while our code runs."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from types import ModuleType

_NAME = "harness"
_INSTALLED_IN = os.path.dirname(os.path.dirname(__file__))
_set_aside: dict[str, ModuleType] = {}
"""The modules of whichever package does not have the name just now."""


@contextmanager
def our_package() -> Iterator[bool]:
    """Gives our package the name inside the block. Yields False if the project has itself imported ours."""
    if _is_ours(getattr(sys.modules.get(_NAME), "__spec__", None)):
        yield False
        return
    exchange()
    try:
        if _NAME not in sys.modules:
            spec = PathFinder.find_spec(_NAME, [_INSTALLED_IN])
            assert spec and spec.loader
            sys.modules[_NAME] = module_from_spec(spec)
            spec.loader.exec_module(sys.modules[_NAME])
            sys.meta_path.insert(0, _LoadedAlready())
        yield True
    finally:
        exchange()


def exchange() -> None:
    """Gives the name to the other package."""
    leaving = {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == _NAME}
    sys.modules.update(_set_aside)
    _set_aside.clear()
    _set_aside.update(leaving)


def _is_ours(spec: ModuleSpec | None) -> bool:
    ours = os.path.join(_INSTALLED_IN, _NAME, "__init__.py")
    return bool(spec and spec.origin and os.path.realpath(spec.origin) == os.path.realpath(ours))


class _LoadedAlready(Loader):
    """Makes a later `import harness` of the project's get these modules if it means ours, and not a second set."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name == _NAME and _set_aside and _is_ours(PathFinder.find_spec(name)):
            return ModuleSpec(name, self)
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules.update(_set_aside)
        _set_aside.clear()
