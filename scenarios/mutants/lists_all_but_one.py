"""Each listing leaves out its first line."""

import itertools
import sys

from scenarios.mutants._lying import rewrite_lines


def apply() -> None:
    rows = itertools.count()
    rewrite_lines(lambda line: [] if "list" in sys.argv and any(map(str.isdigit, line)) and not next(rows) else [line])
