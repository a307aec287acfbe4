"""Drafts a scenario from a pasted report."""
