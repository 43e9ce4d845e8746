"""Usage: tidy.py BUILD

Runs clang-tidy on every source of a build. Nearly all of its time goes into MLIR's
headers, precompiled or not, so sources are joined wherever their names allow it.
"""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

MAX_SOURCES = 20
PRIVATE_NAME = re.compile(
    r"^(?:(?:static|constexpr)\s[^;=({]*?(\w+)\s*[(=\[{;]"
    r"|(?:struct|class|enum class|using) (\w+) *[^\w; ])",
    re.MULTILINE,
)
OPENED_NAMESPACE = re.compile(r"^using namespace (llvm|mlir);", re.MULTILINE)


@dataclass
class Unit:
    """Sources of one target with the same namespaces, and no private name in common."""

    kind: tuple[str, ...]
    sources: list[Path] = field(default_factory=list)
    names: set[str] = field(default_factory=set)


def join_sources(commands: list[dict[str, str]]) -> list[Unit]:
    units: list[Unit] = []
    for command in commands:
        source = Path(command["file"])
        text = source.read_text()
        flags = re.split(" -Winvalid-pch | -o ", command["command"])[0]
        target = command["command"].split(" -o ")[1].split(".dir/")[0]
        kind = flags, source.suffix, target, *sorted(OPENED_NAMESPACE.findall(text))
        names = {"".join(match) for match in PRIVATE_NAME.findall(text)}
        if source.suffix == ".c":  # These are quick alone.
            kind += (source.name,)
        fitting = (
            unit
            for unit in units
            if unit.kind == kind
            and len(unit.sources) < MAX_SOURCES
            and unit.names.isdisjoint(names)
        )
        unit = next(fitting, None) or Unit(kind)
        if not unit.sources:
            units.append(unit)
        unit.sources.append(source)
        unit.names |= names
    return units


def main(build: Path) -> int:
    commands = json.loads((build / "compile_commands.json").read_text())
    written = [each for each in commands if not each["file"].startswith(f"{build}/")]
    folder, joined = build / "tidy", []
    folder.mkdir(exist_ok=True)
    for number, unit in enumerate(join_sources(written)):
        flags, suffix, *_ = unit.kind
        path = folder / f"{number}{suffix}"
        path.write_text("".join(f'#include "{each}"\n' for each in unit.sources))
        command = f"{flags} -c {path}"
        joined.append({"directory": str(build), "command": command, "file": str(path)})
    (folder / "compile_commands.json").write_text(json.dumps(joined))
    options = [f"-config-file={Path(__file__).parents[1] / '.clang-tidy'}", "-quiet"]
    options += ["-hide-progress", f"-j{len(os.sched_getaffinity(0))}", f"-p={folder}"]
    return subprocess.call(["run-clang-tidy-22", *options])


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
