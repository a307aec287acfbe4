"""The faults that a scenario's `inject` step can name."""
