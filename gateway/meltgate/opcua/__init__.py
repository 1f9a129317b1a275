"""The OPC UA server, generated from the declarations of the tags."""
