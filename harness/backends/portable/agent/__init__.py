"""Runs inside a watched interpreter, and asks the supervisor before each call. It uses only the standard library."""
