"""The Measure Labels dock."""
