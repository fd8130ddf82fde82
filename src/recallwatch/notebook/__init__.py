"""What `import recallwatch` offers: the decision tools and a store's tables, for Python and notebooks."""
