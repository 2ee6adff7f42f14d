"""A network as optics for one photon, and a simulated chip that is trained in place."""
