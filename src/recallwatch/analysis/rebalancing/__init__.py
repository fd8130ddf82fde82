"""`rebalance`, and what serves it alone."""
