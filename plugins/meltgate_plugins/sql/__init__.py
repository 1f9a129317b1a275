"""A source that polls a plant's database, by the queries of a recipe."""
