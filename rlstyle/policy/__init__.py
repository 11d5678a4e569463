"""BART as a policy: fast sampling and differentiable log-probabilities on one forward pass.

Tensor shapes use these letters: B sources, W grid width, N tokens without padding, K keys, H heads,
D model width, V output columns, G samples a source, R sequences, T steps.
"""
