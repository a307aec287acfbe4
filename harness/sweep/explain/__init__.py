"""Turns the problems of many states into findings: their causes, their cures and their wording."""
