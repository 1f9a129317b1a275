"""The temperature of the steel at a ladle furnace or a degasser, between probes."""
