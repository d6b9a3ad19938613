"""The Cluster Tracking dock."""
