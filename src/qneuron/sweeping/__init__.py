"""`sweep`: training across a range of one setting."""
