"""The default finders: scale, noise, candidates, level and outlines."""
