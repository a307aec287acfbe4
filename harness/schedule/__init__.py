"""Decides who runs next, for `race`, a scenario's `schedule:` and `explore`."""
