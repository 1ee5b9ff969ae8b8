"""The viewer: documents made from stored runs, and the pages in `browser/` that show them."""
