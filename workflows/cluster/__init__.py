"""Work on Ray: starting or joining it, extraction on Ray Data, training on Ray Train."""
