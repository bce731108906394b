"""Reads a git repository. Nothing here changes its files, index or refs, or reaches its remotes."""
