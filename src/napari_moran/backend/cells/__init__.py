"""Outlining whole cells."""
