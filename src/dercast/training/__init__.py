"""Training of the frame, paper and turns-only error models."""
