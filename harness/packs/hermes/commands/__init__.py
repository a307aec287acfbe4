"""The commands that need a Hermes home."""
