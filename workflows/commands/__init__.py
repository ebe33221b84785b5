"""The subcommands of `hlstcm`."""
