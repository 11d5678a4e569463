"""All that touches Ray: the connection, the reward actors, the learners and sweeps."""
