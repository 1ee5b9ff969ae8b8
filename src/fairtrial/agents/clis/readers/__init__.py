"""What each CLI calls its tools, and what its own output adds to the model calls."""
