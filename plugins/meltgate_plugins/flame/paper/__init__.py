"""The published method, step by step, as a baseline for ours."""
