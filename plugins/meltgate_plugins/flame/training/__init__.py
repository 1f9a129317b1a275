"""From recorded blows to a bundle and its report."""
