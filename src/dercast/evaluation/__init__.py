"""Measuring estimates against true error rates on labeled recordings."""
