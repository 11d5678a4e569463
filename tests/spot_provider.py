from ray.autoscaler._private.fake_multi_node.node_provider import FakeMultiNodeProvider


class SpotProvider(FakeMultiNodeProvider):
    """Nodes are processes of this machine. Like a cloud, and unlike its parent, it stops listing one that has died."""

    def non_terminated_nodes(self, tag_filters):
        def is_alive(node):
            return node is None or node.all_processes["raylet"][0].process.poll() is None

        with self.lock:
            return [
                each for each in super().non_terminated_nodes(tag_filters) if is_alive(self._nodes[each].get("node"))
            ]
