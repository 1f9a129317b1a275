"""The plugins that ship with meltgate, built on its public API alone."""
