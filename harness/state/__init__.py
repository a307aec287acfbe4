"""What a home holds, and how two homes differ. A live database is never opened."""
