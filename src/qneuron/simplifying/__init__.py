"""`simplify`: from trained matrices to a short circuit of standard gates. `search.py` has the stages in order."""
