"""The temperature, and for the converter the carbon, at the end of a stage."""
