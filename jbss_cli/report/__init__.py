"""Figures and one HTML template, from a saved result alone."""
