"""One task per step of a run."""
