"""Storage and the operations on it. Every table is append-only; the present is derived from events."""
