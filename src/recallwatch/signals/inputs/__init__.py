"""The page for a model's input that has broken. It needs no labels."""
