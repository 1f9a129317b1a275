"""Flame frames on disk: recording them, reading them heat by heat, and playing them again."""
