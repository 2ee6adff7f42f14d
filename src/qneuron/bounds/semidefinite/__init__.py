"""Lower bounds from semidefinite programs. These modules import SciPy, so a cheap bound never loads them."""
