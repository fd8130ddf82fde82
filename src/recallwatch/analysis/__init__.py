"""Decision tools that work on a monitor's window or on one file."""
