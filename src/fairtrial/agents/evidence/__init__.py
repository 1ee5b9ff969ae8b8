"""What an agent really did and was really told, read from its model calls."""
