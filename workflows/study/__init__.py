"""A study: its settings, its folders, and the work that follows from them."""
