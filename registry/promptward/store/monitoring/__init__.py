"""Observations, their daily figures and the alerts that they raise."""
