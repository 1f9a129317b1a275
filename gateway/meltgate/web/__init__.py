"""The read-only pages, `/metrics` and `/healthz`."""
