"""`recipes sbom`."""

import json
from pathlib import Path

import click

from condabuild_tools.cli.session import Session, command
from condabuild_tools.core.errors import InputError


@command(example="recipes sbom out/linux-64/blasdot-1.0.0-cpu_0.conda > blasdot.cdx.json")
@click.argument("file", type=click.Path(path_type=Path))
def sbom(session: Session, file: Path) -> None:
    """Print a package's or wheel's CycloneDX SBOM."""
    from condabuild_tools.channels.wheel_file import read_wheel_sbom
    from condabuild_tools.core.archive import is_package
    from condabuild_tools.core.files import sha256_of
    from condabuild_tools.evidence.package_sbom import read_package_sbom

    if not file.is_file():
        raise InputError("no such file", file=file)
    if not (is_package(file) or file.suffix == ".whl"):
        raise InputError(
            "is not a package or a wheel", file=file, hint="Give a .conda, .tar.bz2 or .whl file."
        )
    found = read_package_sbom(file) if is_package(file) else read_wheel_sbom(file)
    text = found.of_file(sha256_of(file)).to_json()
    session.document["sbom"] = json.loads(text)
    session.show(text.rstrip("\n"))
