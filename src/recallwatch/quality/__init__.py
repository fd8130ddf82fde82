"""Judging whether a day's rows can be trusted."""
