"""Readers of the boxes and poses that come with a clip. `supplied.read_supplied` is the way in."""
