"""Expands a scenario's script once for each cell: `$axis` is replaced, and `if` and `unless` drop items."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from harness.document import Mistake, Row, Table
from harness.model import unknown
from harness.scenario.model import label

CELLS_MAX = 5000
VALUES_MAX = 1_000_000  # In all cells together.

_VARIABLE = re.compile(r"\$\$|\$(?:([a-z][\w-]*(?:\.[a-z][\w-]*)*)|\{([a-z][\w.-]*)\})", re.IGNORECASE)


class Matrix:
    def __init__(self, axes: Table, line: int) -> None:
        self._line = line
        self._values = 0
        self.axes = {axis: _choices(values, axis, axes.lines[axis]) for axis, values in axes.items()}
        if (size := math.prod(map(len, self.axes.values()))) > CELLS_MAX:
            raise Mistake(line, f"the matrix has {size:,} cells; the limit is {CELLS_MAX:,}")

    def cells(self) -> Iterator[dict[str, str]]:
        for labels in itertools.product(*self.axes.values()):
            yield dict(zip(self.axes, labels, strict=True))

    def selects(self, cells: object, cell: Mapping[str, str], line: int) -> bool:
        """Whether `cells` selects this cell.

        Every name is checked, since a misspelt one would quietly select nothing.
        """
        if not isinstance(cells, Mapping):
            raise Mistake(line, "cells are chosen by a mapping, such as {holder: idle}")
        selected = True
        for axis, wanted in cells.items():
            if axis not in self.axes:
                raise Mistake(line, unknown("axis", axis, self.axes))
            labels = [label(each) for each in (wanted if isinstance(wanted, list | tuple) else [wanted])]
            for each in labels:
                if each not in self.axes[axis]:
                    raise Mistake(line, unknown(f"{axis} value", each, self.axes[axis]))
            selected &= cell[axis] in labels
        return selected

    def expand(self, value: Any, cell: Mapping[str, str], line: int, using: tuple[str, ...] = ()) -> Any:
        self._values += 1 + (len(value) // 100 if isinstance(value, str) else 0)
        if self._values > VALUES_MAX:
            raise Mistake(self._line, f"the matrix expands to more than the limit of {VALUES_MAX:,} values")
        if isinstance(value, Table):
            entries = (
                (key, self.expand(item, cell, value.lines[key], using), value.lines[key]) for key, item in value.items()
            )
            # A value of null leaves the key at its default.
            return Table(entry for entry in entries if entry[1] is not None)
        if isinstance(value, Row):
            return Row(self._items(value, cell, using))
        if not isinstance(value, str) or "$" not in value:
            return value
        whole = _VARIABLE.fullmatch(value)
        if whole and whole[0] != "$$":
            return self._look_up(whole, cell, line, using)
        return _VARIABLE.sub(lambda use: "$" if use[0] == "$$" else label(self._look_up(use, cell, line, using)), value)

    def _items(self, row: Row, cell: Mapping[str, str], using: tuple[str, ...]) -> Iterator[tuple[Any, int]]:
        for item, line in zip(row, row.lines, strict=True):
            if isinstance(item, Table):
                if not self.selects(item.get("if", {}), cell, item.lines.get("if", line)):
                    continue
                if "unless" in item and self.selects(item["unless"], cell, item.lines["unless"]):
                    continue
                item = Table((key, each, item.lines[key]) for key, each in item.items() if key not in ("if", "unless"))
            expanded = self.expand(item, cell, line, using)
            if isinstance(item, str) and isinstance(expanded, Row):
                yield from zip(expanded, expanded.lines, strict=True)
            elif expanded is not None:
                yield expanded, line

    def _look_up(self, use: re.Match[str], cell: Mapping[str, str], line: int, using: tuple[str, ...]) -> Any:
        axis, *fields = (use[1] or use[2]).split(".")
        if axis not in self.axes:
            raise Mistake(line, f"{unknown('axis', axis, self.axes)} (write $$ for a plain $)")
        if axis in using or len(using) > 4:
            raise Mistake(line, f"${axis} is defined by itself, or through more than four other axes")
        value = self.axes[axis][cell[axis]]
        for field in fields:
            if not any(isinstance(other, Table) and field in other for other in self.axes[axis].values()):
                raise Mistake(line, f"no value of {axis} has the key {field!r}")
            value = value.get(field) if isinstance(value, Table) else None
        return self.expand(value, cell, line, (*using, axis))


def _choices(values: object, axis: str, line: int) -> dict[str, Any]:
    if isinstance(values, Row):
        if any(isinstance(value, Table | Row) for value in values):
            raise Mistake(line, f"give the values of {axis} names, by writing it as a mapping")
        if len({label(value) for value in values}) < len(values):
            raise Mistake(line, f"a value of {axis} is repeated")
        values = {label(value): value for value in values}
    if not isinstance(values, dict) or not values:
        raise Mistake(line, f"{axis} needs at least one value")
    if bad := [name for name in values if re.search(r"[][,=\x00-\x1f]", name)]:
        raise Mistake(line, f"{bad[0]!r} cannot go in a case's id; give it a name, by writing {axis} as a mapping")
    return values
