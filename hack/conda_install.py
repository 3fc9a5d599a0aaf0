"""Installs conda-forge packages into a folder, for a machine without conda."""

import argparse
import asyncio
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def create(prefix: Path, packages: list[str]) -> None:
    """Install `packages` and all that they need into `prefix`."""
    records = await solve(
        ["conda-forge"], packages, virtual_packages=VirtualPackage.detect()
    )
    await install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("packages", nargs="+")
    arguments = parser.parse_args()
    asyncio.run(create(arguments.prefix, arguments.packages))
