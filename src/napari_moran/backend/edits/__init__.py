"""Corrections by hand: plain data, replayed on any automatic result."""
