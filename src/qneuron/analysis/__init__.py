"""Understanding a trained network: explain, simplify, sweep and landscape."""
