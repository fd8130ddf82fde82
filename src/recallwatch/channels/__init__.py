"""Sending events to people."""
