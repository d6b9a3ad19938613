"""The Teach tab of the finder docks."""
