"""Checks what XLA makes of a JAX function, and whether two functions are the same."""

from hlov._checking import check, prove
from hlov._command import HlovError
from hlov._reports import Drift, Finding, Proof, Report, Step

__all__ = ["Drift", "Finding", "HlovError", "Proof", "Report", "Step", "check", "prove"]
