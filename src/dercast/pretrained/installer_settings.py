"""The index, certificate and timeout settings of pip and uv, read without running either."""

import configparser
import os
import re
import sys
import tomllib
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from dercast.core.errors import DercastError

DEFAULT_INDEX_URL = "https://pypi.org/simple/"

Options = dict[str, str]
"""One source's values, by pip's option names. A list is separated by whitespace."""

_UV_VARIABLES = {
    "index-url": ("UV_DEFAULT_INDEX", "UV_INDEX_URL"),
    "extra-index-url": ("UV_INDEX", "UV_EXTRA_INDEX_URL"),
    "find-links": ("UV_FIND_LINKS",),
    "trusted-host": ("UV_INSECURE_HOST",),
    "client-cert": ("SSL_CLIENT_CERT",),
    "timeout": ("UV_HTTP_TIMEOUT",),
    "retries": ("UV_HTTP_RETRIES",),
}


@dataclass(frozen=True)
class InstallerSettings:
    index_urls: list[str]
    """The extra indexes, then the default one."""
    find_links: list[str]
    trusted_hosts: list[str]
    ca_bundles: list[Path]
    client_certificate: Path | None
    proxy: str | None
    timeout: float
    """Seconds to wait for a connection or for the next data."""
    retry_count: int


def load_installer_settings() -> InstallerSettings:
    """Environment variables override files, and uv's settings override pip's. Lists are concatenated."""
    try:
        sources = [_read_uv_variables(), _read_pip_variables(), *_read_uv_files(), _read_pip_files()]
        options = ChainMap(*({key: value for key, value in source.items() if value} for source in sources))
        timeout, retry_count = float(options.get("timeout", 30)), max(int(options.get("retries", 3)), 0)
    except (OSError, ValueError, configparser.Error) as error:
        cause = str(error).splitlines()[0]
        raise DercastError(f"invalid pip or uv configuration: {cause}", code="model_unavailable") from error

    def collect_values(key: str) -> list[str]:
        return list(dict.fromkeys(value for source in sources for value in source.get(key, "").split()))

    index_urls = [*collect_values("extra-index-url"), options.get("index-url", DEFAULT_INDEX_URL)]
    ca_bundles = [options.get("cert"), *map(os.environ.get, ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"))]
    return InstallerSettings(
        # uv also accepts name=URL.
        index_urls=[]
        if _is_true(options.get("no-index"))
        else [re.sub(r"^[\w.-]+=", "", u) for u in index_urls],
        find_links=collect_values("find-links"),
        trusted_hosts=[host.split("://")[-1].rstrip("/") for host in collect_values("trusted-host")],
        ca_bundles=[Path(path).expanduser() for path in ca_bundles if path],
        client_certificate=Path(options["client-cert"]).expanduser() if "client-cert" in options else None,
        proxy=options.get("proxy"),
        timeout=timeout,
        retry_count=retry_count,
    )


def _is_true(value: str | None) -> bool:
    return (value or "").lower() in ("1", "true", "yes", "on")


def _normalize_pip_key(key: str) -> str:
    return key.lower().replace("_", "-").removeprefix("--").replace("default-timeout", "timeout")


def _read_pip_variables() -> Options:
    return {_normalize_pip_key(key[4:]): value for key, value in os.environ.items() if key.startswith("PIP_")}


def _read_pip_files() -> Options:
    explicit_file = os.environ.get("PIP_CONFIG_FILE")
    if explicit_file == os.devnull:
        return {}
    file_name, legacy_directory = ("pip.ini", "pip") if os.name == "nt" else ("pip.conf", ".pip")
    user_directories = [
        Path.home() / legacy_directory,
        _get_user_config_directory() / "pip",
        platformdirs.user_config_path("pip", appauthor=False, roaming=True),
    ]
    uses_user_files = not (explicit_file and Path(explicit_file).exists())
    system_directories = _list_system_directories()
    # In order of increasing precedence.
    directories = [
        *(directory / "pip" for directory in system_directories),
        *system_directories,
        *(user_directories if uses_user_files else []),
        Path(sys.prefix),
    ]
    parser = configparser.RawConfigParser()
    parser.optionxform = _normalize_pip_key  # type: ignore[assignment]
    parser.read([*(directory / file_name for directory in directories), explicit_file or os.devnull])
    return {
        key: value for name in ("global", "install") if name in parser for key, value in parser.items(name)
    }


def _read_uv_variables() -> Options:
    options = {
        key: next(filter(None, map(os.environ.get, variables)), "")
        for key, variables in _UV_VARIABLES.items()
    }
    return options | {"find-links": options["find-links"].replace(",", " ")}


def _read_uv_files() -> Iterator[Options]:
    """Yield the options of the nearest project, the user and the system, in that order."""
    if explicit_file := os.environ.get("UV_CONFIG_FILE"):
        yield _convert_uv_table(_read_uv_table(Path(explicit_file)))
    elif not _is_true(os.environ.get("UV_NO_CONFIG")):
        directories = (Path.cwd(), *Path.cwd().parents)
        project_files = [
            directory / name for directory in directories for name in ("uv.toml", "pyproject.toml")
        ]
        system_files = [directory / "uv" / "uv.toml" for directory in _list_system_directories()]
        for paths in (project_files, [_get_user_config_directory() / "uv" / "uv.toml"], system_files):
            yield _convert_uv_table(next(filter(None, map(_read_uv_table, paths)), {}))


def _list_system_directories() -> list[Path]:
    directories = platformdirs.site_config_dir(multipath=True).split(os.pathsep)
    return [*map(Path, directories), Path("/etc")]


def _get_user_config_directory() -> Path:
    """Unlike platformdirs, uv and pip follow the XDG convention on macOS too."""
    variable = "APPDATA" if os.name == "nt" else "XDG_CONFIG_HOME"
    return Path(os.environ.get(variable) or Path.home() / ".config")


def _read_uv_table(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text("utf-8")) if os.path.isfile(path) else {}  # noqa: PTH113
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    return dict(table.get("tool", {}).get("uv", {})) if path.name == "pyproject.toml" else table


def _convert_uv_table(table: dict[str, Any]) -> Options:
    table = table.get("pip", {}) | table
    indexes = [index for index in table.get("index", []) if "url" in index and not index.get("explicit")]
    extra_urls = [index["url"] for index in indexes if not index.get("default")]
    return {
        "index-url": next(
            (index["url"] for index in indexes if index.get("default")), table.get("index-url", "")
        ),
        "extra-index-url": " ".join([*extra_urls, *table.get("extra-index-url", [])]),
        "find-links": " ".join(table.get("find-links", [])),
        "trusted-host": " ".join(table.get("allow-insecure-host", [])),
        "no-index": str(table.get("no-index", "")),
    }
