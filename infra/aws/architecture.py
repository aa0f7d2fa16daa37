"""Stops a build whose binaries Lambda could not start. Run it with the folder that holds the built template."""

import sys
from pathlib import Path

from samtranslator.yaml_helper import yaml_parse

MACHINES = {62: "x86_64", 183: "arm64"}


def machine(binary: Path) -> str:
    with binary.open("rb") as file:
        header = file.read(20)
    if not header.startswith(b"\x7fELF"):
        return "not a Linux program"
    number = int.from_bytes(header[18:], "little")
    return MACHINES.get(number, f"for ELF machine {number}")


def mismatches(build: Path) -> list[str]:
    template = yaml_parse((build / "template.yaml").read_text())
    found = []
    for name, resource in template["Resources"].items():
        if resource["Type"] == "AWS::Serverless::Function":
            function = template["Globals"]["Function"] | resource["Properties"]
            (wanted,) = function["Architectures"]
            built = machine(build / function["CodeUri"] / "bootstrap")
            if built != wanted:
                found.append(f"{name}: the template says {wanted}, and its bootstrap is {built}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(mismatches(Path(sys.argv[1]))) or None)
