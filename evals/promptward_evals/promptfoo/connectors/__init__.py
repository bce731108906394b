"""Opens a config's providers, and builds the request for each cell."""
