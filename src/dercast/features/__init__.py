"""Feature extraction: pure functions of an audio analysis and a hypothesis."""
