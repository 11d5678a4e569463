"""Multi-reward reinforcement learning (Li et al., 2024). `pipeline.py` lists the stages in order.

A list of two policies is indexed by target: `policies[target]` rewrites style `1 - target` as style `target`.
"""
