"""The one gate-level form of a network. The counts, the shot sampler and every circuit exporter read it."""
