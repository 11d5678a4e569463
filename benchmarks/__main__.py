import argparse
import json
import platform
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from rich import box
from rich.console import Console
from rich.table import Table


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Time rlstyle against its peers.")
    parser.add_argument("benchmark", choices=["step", "rewrite", "features", "flow", "similarity"])
    parser.add_argument("--run", type=Path, help="a finished run, for its weights and text; adds the Ray row to step")
    parser.add_argument("--data", type=Path, help="short sentences, if there is no run (default: the demo corpus)")
    parser.add_argument("--long-data", type=Path, help="long sentences (default: the demo's, three at a time)")
    parser.add_argument("--rounds", type=int, help="timed turns for each contender")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()

    machine = torch.cuda.get_device_name() if torch.cuda.is_available() else torch.cpu.get_capabilities()["cpu_name"]
    results = {"machine": f"{machine}, {platform.machine()}, {torch.get_num_threads()} threads"}
    results |= import_module(f"benchmarks.{arguments.benchmark}").measure(arguments)
    if arguments.json:
        print(json.dumps(results, indent=2))
    else:
        show(results)


def show(results: dict[str, Any]) -> None:
    def cell(value: object) -> str:
        return f"{value:.3g}" if isinstance(value, float) else str(value)

    for name, value in results.items():
        if isinstance(value, list):
            columns = list(dict.fromkeys(column for row in value for column in row))
            table = Table(*columns, title=name, box=box.SIMPLE_HEAD)
            for row in value:
                table.add_row(*(cell(row.get(column, "")) for column in columns))
            Console(width=200).print(table)
        else:
            print(f"{name}: {cell(value)}")


if __name__ == "__main__":
    main()
