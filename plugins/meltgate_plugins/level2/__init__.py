"""The source that reads a plant's Level-2 tags over OPC UA."""
