"""One module for each document that a page can ask for."""
