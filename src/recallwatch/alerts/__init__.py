"""From test results to alerts, incidents and events."""
