"""Suites for an application's own agent, and running from Python."""

from fairtrial.app.evals import Evals
from fairtrial.authoring.suites import Case, Suite, resume, say

__all__ = ["Case", "Evals", "Suite", "resume", "say"]
