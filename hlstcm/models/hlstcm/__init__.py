"""H-LSTCM (Shu et al.) and its baselines."""
