"""Simulation of labeled conversations from single-speaker speech, noise and room impulse responses."""
