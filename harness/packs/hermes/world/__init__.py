"""Builds a Hermes home."""
