"""Work on an installation: checking it before it serves, backing it up and restoring it."""
