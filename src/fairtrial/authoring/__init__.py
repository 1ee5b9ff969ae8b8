"""What eval files declare and call."""
