"""The bath model on files: `predict`, `evaluate`, `replay`, `backtest` and `what-if`."""
