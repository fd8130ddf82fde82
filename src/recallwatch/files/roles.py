"""What a column is read as. In a text file that gives it its type."""

from typing import Literal

# "label" is for labels, decisions and outcomes, where NA means none. In "text", a segment, it may be North America.
# A "probability" is a number that may be written in percent.
Role = Literal["id", "time", "number", "probability", "label", "text"]
NUMBER_ROLES = ("number", "probability")
