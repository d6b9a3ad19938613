"""Following spots through a movie, and what their tracks say."""
