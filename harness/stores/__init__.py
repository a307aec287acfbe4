"""Looks at a home from outside, and never opens a live database."""
