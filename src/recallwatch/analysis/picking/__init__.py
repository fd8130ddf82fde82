"""`sample`: which rows to label next, and how many.

guesses      how likely each row is to be of each class, before it is labelled
cells        groups of rows that are alike in that, and what their labels would add to each recall
allocation   each cell's chance of being picked, for a budget or a margin
earlier      what the labels that exist already count for
picks        the tool itself: the draw, and the file that it writes
"""
