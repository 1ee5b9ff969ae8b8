"""Which commands a shell line runs. It is imported on first use, since it loads a parser."""
