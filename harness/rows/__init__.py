"""Whether any SQLite database still has every row that it had, and whether it is sound."""

from harness.rows.comparison import compare_rows
from harness.rows.health import Health, examine
from harness.rows.records import TableLoss

__all__ = ["Health", "TableLoss", "compare_rows", "examine"]
