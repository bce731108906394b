"""The decision rule. It is pure: no database, clock, network or randomness. docs/gate.md explains it."""
