"""`simplify`: ansätze of standard gates, their training, and the search among them."""
