"""Monitor classification models in production."""
