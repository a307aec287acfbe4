"""A model of the disk: record one run with `recorder`, derive its crash `states`, and put each on a `stage`."""
