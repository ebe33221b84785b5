"""Searching recordings by words or by example, without a trained model."""
