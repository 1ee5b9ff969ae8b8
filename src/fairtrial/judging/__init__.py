"""Questions that are put to a model or to a function, with a structured answer."""
