"""Calibrate, find, keep and measure: the one way from an image to its objects."""
