"""The `spectrometer` source: an Ocean Optics USB4000 that looks at a converter's flame."""
