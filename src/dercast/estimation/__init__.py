"""Estimating the error of a hypothesis, and the decisions that follow from an estimate."""
