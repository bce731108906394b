"""The web pages. Each calls the registry's operations as whoever is signed in."""
