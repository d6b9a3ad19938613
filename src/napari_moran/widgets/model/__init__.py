"""What the docks know and do, with no Qt: a dock is a view on one of these models."""
