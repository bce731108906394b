"""Starter adversarial cases."""
