"""Correcting an image of a batch by hand."""
