"""Real processes that compete with the target."""
