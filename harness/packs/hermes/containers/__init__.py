"""Doctor in one container, and a writer in another."""
