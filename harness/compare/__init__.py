"""One commit against another: the same commands on the same homes, and the earlier commit as the oracle."""
