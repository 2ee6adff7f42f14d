"""`landscape`: the cost on a plane through a network's weights."""
