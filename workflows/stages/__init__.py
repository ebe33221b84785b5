"""The DVC stages, a module each, in the order of dvc.yaml."""
