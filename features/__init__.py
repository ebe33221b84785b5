"""Raw data to people over time, and people over time to Parquet."""
