"""Judging whether a day's rows can be trusted, and when its labels are complete."""
