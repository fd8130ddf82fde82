"""`init`: from a team's own data to a configuration.

Names only suggest what a column is. The data confirms it: ids must join, and the label must be what the score predicts.
Each candidate gets a strength from both, and one is chosen only when it is clearly ahead.
"""
