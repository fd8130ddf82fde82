"""Every metric, computed from tallies."""
