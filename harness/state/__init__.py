"""Reads what a home holds, and judges how two homes differ. A live database is never opened."""
