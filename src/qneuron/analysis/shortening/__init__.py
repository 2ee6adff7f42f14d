"""The parts of `simplify`: templates of gates, their training, and the search among them."""
