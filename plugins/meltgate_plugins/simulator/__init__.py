"""A simulated melt shop, and the mock plant equipment that serves it."""
