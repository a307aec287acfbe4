"""A model of the disk: `recorder` records one run, `states` derives its crash states, and `folder` writes one out."""
