"""Heat records as files: training data out of the gateway, and lab results into it."""
