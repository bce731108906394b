"""Runs the promotions that a server is asked for, as durable workflows."""
