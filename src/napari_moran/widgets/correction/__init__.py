"""Correcting objects by hand, in a finder dock or on an image of a batch."""
