"""`meltgate ingest`: a plant's own tables, read by a recipe, as the files that models train on."""
