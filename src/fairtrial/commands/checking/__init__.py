"""The parts of `check`, which tests the evaluations themselves."""
