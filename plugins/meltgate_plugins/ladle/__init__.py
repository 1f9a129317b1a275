"""Follows each ladle from tap to caster by a heat balance, and advises how to arrive on aim."""
