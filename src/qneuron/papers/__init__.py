"""The experiments of Wan et al. and of Cao et al., one module each."""
