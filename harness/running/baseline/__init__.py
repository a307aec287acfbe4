"""Baselines: reviewed lists of known violations, which are shown but do not fail a run."""
