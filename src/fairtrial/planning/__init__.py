"""From a project on disk to a plan. Nothing here starts an attempt."""
