"""People over time to predictions."""
