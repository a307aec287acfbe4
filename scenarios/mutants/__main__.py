"""`python -m scenarios.mutants NAME[,NAME...] ARGS...` runs `hermes-core ARGS...` with those defects."""

import os
import sys
from importlib import import_module
from types import ModuleType

from hermes_core import cli


def main() -> int:
    stems = [name.removesuffix(".py") for name in os.listdir(os.path.dirname(__file__)) if name.endswith(".py")]
    known = sorted(stem.replace("_", "-") for stem in stems if not stem.startswith("_"))
    wanted = sys.argv[1].replace("_", "-").split(",") if len(sys.argv) > 1 else [""]
    if unknown := [name for name in wanted if name not in known]:
        print(f"✗ Unknown mutant {unknown[0]!r}. The mutants are: {', '.join(known)}", file=sys.stderr)
        return 2
    # When this file is run by its path, the name may belong to a package of the user's.
    sys.modules["scenarios"] = package = ModuleType("scenarios")
    package.__path__ = [os.path.dirname(os.path.dirname(__file__))]
    for name in wanted:
        import_module(f"scenarios.mutants.{name.replace('-', '_')}").apply()
    return cli.main(sys.argv[2:])


sys.exit(main())
