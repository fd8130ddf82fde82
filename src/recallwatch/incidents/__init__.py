"""From what the signals find each day to alerts, incidents and the events that announce them."""
