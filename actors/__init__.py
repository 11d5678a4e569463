"""All that touches Ray: the connection, the reward actors and the learner."""
