"""What runs in the target's own interpreter. It imports nothing of ours."""
