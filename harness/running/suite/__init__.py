"""Runs cases as pytest items, for the command line and for other projects' test suites."""
