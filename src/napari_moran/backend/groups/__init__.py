"""Comparing groups of images, with the replicate as the unit."""
