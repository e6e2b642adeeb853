"""Presentation of results: terminal text, HTML pages, CSV, Audacity labels and plots."""
