"""Builds the package with the standard library alone (PEP 517), so that installing it needs no package index."""

import base64
import hashlib
import io
import tarfile
import tomllib
import zipfile
from pathlib import Path

_PROJECT = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
_STEM = f"{_PROJECT['name']}-{_PROJECT['version']}"
_METADATA = (
    f"Metadata-Version: 2.2\nName: {_PROJECT['name']}\nVersion: {_PROJECT['version']}\n"
    f"Summary: {_PROJECT['description']}\nRequires-Python: {_PROJECT['requires-python']}\n"
).encode()


def _read(*patterns: str) -> dict[str, bytes]:
    return {path.as_posix(): path.read_bytes() for pattern in patterns for path in sorted(Path().glob(pattern))}


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None) -> str:
    files = _read("peerlock/*.py", "peerlock/py.typed")
    files[f"{_STEM}.dist-info/METADATA"] = _METADATA
    files[f"{_STEM}.dist-info/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    record = ""
    for path, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        record += f"{path},sha256={digest},{len(data)}\n"
    files[f"{_STEM}.dist-info/RECORD"] = f"{record}{_STEM}.dist-info/RECORD,,\n".encode()
    name = f"{_STEM}-py3-none-any.whl"
    with zipfile.ZipFile(Path(wheel_directory, name), "w") as wheel:
        for path, data in files.items():
            wheel.writestr(path, data)
    return name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    files = _read("peerlock/*.py", "peerlock/py.typed", "pyproject.toml", "build_backend.py", "README.md")
    name = f"{_STEM}.tar.gz"
    with tarfile.open(Path(sdist_directory, name), "w:gz") as archive:
        for path, data in {**files, "PKG-INFO": _METADATA}.items():
            entry = tarfile.TarInfo(f"{_STEM}/{path}")
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return name
