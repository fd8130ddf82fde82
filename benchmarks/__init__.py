"""Speed, memory and fault trials."""
