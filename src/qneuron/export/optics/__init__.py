"""A network as optics for one photon: the paper's neuron module, or a Clements mesh."""
