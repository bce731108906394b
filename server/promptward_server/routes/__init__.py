"""Each module has a `router`. Only the paths that `access.PUBLIC` lists are reached without a token."""
