"""Runs tests on an agent's work in a fresh sandbox, and reads each test's own result."""

PUT_BACK = "put back for the tests"
"""The observation that lists the files whose changes the tests did not see."""
