"""One object for each kind of model, which owns its columns, its fold and its metrics."""
