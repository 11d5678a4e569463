"""The nodes that a cluster has, or that its autoscaler may give it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import ray
import yaml


@dataclass(frozen=True)
class Node:
    cpus: int
    gpus: int = 0

    @staticmethod
    def of(resources: dict[str, float]) -> Node:
        return Node(int(resources.get("CPU", 0)), int(resources.get("GPU", 0)))


def possible_nodes() -> list[Node]:
    for file in _autoscaler_files():
        return nodes_at_full_size(yaml.safe_load(file.read_text(encoding="utf-8")))
    return [Node.of(node["Resources"]) for node in ray.nodes() if node["Alive"]]


def nodes_at_full_size(cluster: dict[str, Any]) -> list[Node]:
    kinds, limit = cluster["available_node_types"], cluster["max_workers"]
    workers = [
        Node.of(kind["resources"])
        for name, kind in kinds.items()
        for _ in range(kind.get("max_workers", 0 if name == cluster["head_node_type"] else limit))
    ]
    workers.sort(key=lambda node: (node.gpus, node.cpus), reverse=True)
    return [Node.of(kinds[cluster["head_node_type"]]["resources"]), *workers[:limit]]


def _autoscaler_files() -> Iterator[Path]:
    """Ray tells no job what its autoscaler may add, but that process runs on the head and names its file."""
    address = f"--gcs-address={ray.get_runtime_context().gcs_address}"
    for process in psutil.process_iter(["cmdline"], ad_value=[]):
        if address in (words := process.info["cmdline"] or []):
            files = [word.partition("=")[2] for word in words if word.startswith("--autoscaling-config=")]
            yield from (Path(process.cwd(), Path(file).expanduser()) for file in files)
