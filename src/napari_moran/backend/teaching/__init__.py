"""Learning from a user's answers which candidates are objects."""
