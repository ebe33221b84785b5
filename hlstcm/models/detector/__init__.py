"""The event detector: for each pair of people and each moment, whether they interact, how, and who acts."""
