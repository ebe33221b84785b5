"""Datasets: each module lists clips, labels, groups and protocols. `table.list_dataset` is the way in."""
