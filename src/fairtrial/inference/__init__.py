"""Statistics on plain numbers. NumPy loads only when a test needs it, and SciPy never."""
