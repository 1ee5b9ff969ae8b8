"""Values and helpers that every other package shares. Imports nothing else of fairtrial."""
