"""Decides whether an output passes a case."""
