"""The networks, and the table of named models."""
