"""The runtime client. It imports no database or validation library until it must fetch."""
