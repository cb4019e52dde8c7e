"""Compiled Markov chain kernels and their drivers: arrays in, arrays out."""
