"""Statistical tests of recent days against the reference."""
