"""Turns what a program writes into what a terminal shows. Lines never wrap."""

import re
from dataclasses import dataclass, field

_TOKEN = re.compile(
    r"(?:\x1b\[|\x9b)(?P<numbers>[0-?]*)[ -/]*(?P<final>[@-~])"
    r"|\x1b[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]"
    r"|(?P<move>[\r\n\b])|(?P<text>[^\x00-\x08\x0a-\x1f\x7f-\x9f\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]+)"
)
_COLUMNS_MAX = 10_000  # This limits a cursor move, which could otherwise ask for any amount of padding.
_ROWS_MAX = 100


@dataclass(eq=False)
class Line:
    text: str = ""
    shown: dict[str, int] = field(default_factory=dict)
    """Each text that it has had and that may still be there, with its place in the history."""


class Screen:
    def __init__(self) -> None:
        self._lines, self._row, self._column = [Line()], 0, 0
        self._is_concealing = False

    def write(self, output: str) -> list[Line]:
        """Interprets the output, and returns the lines that it has changed."""
        before: dict[Line, str] = {}

        def put(line: Line, text: str) -> None:
            before.setdefault(line, line.text)
            line.text = text

        for token in _TOKEN.finditer(output):
            line, column = self._lines[self._row], self._column
            if text := token["text"]:
                shown = " " * len(text) if self._is_concealing else text
                put(line, line.text[:column].ljust(column) + shown + line.text[column + len(text) :])
                self._column += len(text)
            elif token["move"]:
                self._move(token["move"] == "\n", column - 1 if token["move"] == "\b" else 0)
            elif token["final"] in ("K", "J"):
                side = token["numbers"].lstrip("0")
                put(
                    line,
                    "" if side > "1" else " " * (column + 1) + line.text[column + 1 :] if side else line.text[:column],
                )
                above, below = self._lines[: self._row], self._lines[self._row + 1 :]
                for other in (
                    (above + below if side > "1" else above if side else below) if token["final"] == "J" else ()
                ):
                    put(other, "")
            elif token["final"]:
                self._obey(token["final"], [int(each[:6] or 0) for each in re.split(r"\D", token["numbers"])])
        return [line for line, text in before.items() if line.text != text]

    def _obey(self, final: str, numbers: list[int]) -> None:
        count, column = numbers[0] or 1, self._column
        moves = {"A": (-count, column), "B": (count, column), "C": (0, column + count), "D": (0, column - count)}
        moves |= {"E": (count, 0), "F": (-count, 0), "G": (0, count - 1)}
        if final in moves:
            self._move(
                max(-_ROWS_MAX, min(moves[final][0], _ROWS_MAX)), min(moves[final][1], max(column, _COLUMNS_MAX))
            )
        while final == "m" and numbers:
            attribute = numbers.pop(0)
            if attribute in (38, 48, 58):  # The numbers of a colour follow.
                del numbers[: 2 if numbers[:1] == [5] else 4]
            self._is_concealing = attribute == 8 or (self._is_concealing and attribute not in (0, 28))

    def _move(self, rows: int, column: int) -> None:
        self._row, self._column = max(self._row + rows, 0), max(column, 0)
        self._lines += [Line() for _ in range(self._row + 1 - len(self._lines))]
        if (excess := min(len(self._lines) - _ROWS_MAX, self._row)) > 0:
            self._lines, self._row = self._lines[excess:], self._row - excess
