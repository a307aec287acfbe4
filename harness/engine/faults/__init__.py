"""Rules over file events."""
