"""Folding rows into small sums per day and slice that add up."""
