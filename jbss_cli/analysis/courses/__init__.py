"""Analyses of a saved result's time courses."""
