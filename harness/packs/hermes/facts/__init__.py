"""What Hermes's lines can claim."""
