"""Runs a plan: the scheduler, one attempt, budgets and executors."""
