"""What the gateway asks of its computer: files, logs, password hashes and installed plugins."""
