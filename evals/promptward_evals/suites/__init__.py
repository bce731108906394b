"""Reads suite files into the self-contained form that the registry stores."""
