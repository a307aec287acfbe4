"""Many cases at once: workers, shards, containers, baselines, and the options that choose them."""
