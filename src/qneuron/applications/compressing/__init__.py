"""`autoencoder`: from a set of states to an encoder and a decoder (Wan et al., Fig. 4)."""
