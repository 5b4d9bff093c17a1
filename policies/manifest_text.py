"""Write manifests and robot files as TOML that a person can read and edit."""

import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
import tomlkit

from gaitd.policies.manifest import Manifest


def to_toml(manifest: Manifest, comments: Iterable[str] = ()) -> str:
    """Keys at their defaults are left out."""
    return document(plain(manifest), comments)


def document(values: Mapping[str, Any], comments: Iterable[str] = ()) -> str:
    """A list of tables gets one line for each. A table gets a heading, and so does one that holds such a list."""
    # A comment may quote a user's file, which must not be able to end the comment.
    printable = ("".join(letter if letter.isprintable() else " " for letter in text) for text in comments)
    lines = [
        line for text in printable for line in textwrap.wrap(text, 120, initial_indent="# ", subsequent_indent="#   ")
    ]
    sections = [(f"[{key}]", value) for key, value in values.items() if isinstance(value, dict)]
    for key, value in values.items():
        if _is_tables(value) and any(_is_tables(inner) for item in value for inner in item.values()):
            sections += [(f"[[{key}]]", item) for item in value]
        elif _is_tables(value):
            lines += ["", *_rows(key, value)]
        elif not isinstance(value, dict):
            lines.append(_pair(key, value))
    for heading, table in sections:
        lines += ["", heading]
        for key, value in table.items():
            lines += _rows(key, value) if _is_tables(value) else [_pair(key, value)]
    return "\n".join(lines) + "\n"


def _is_tables(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(value) and isinstance(value[0], dict)


def _rows(key: str, tables: Iterable[Any]) -> list[str]:
    return [f"{key} = [", *(f"    {_inline(item)}," for item in tables), "]"]


def _pair(key: str, value: Any) -> str:
    return f"{tomlkit.key(key).as_string()} = {_inline(value)}"


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(_pair(key, item) for key, item in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return str(tomlkit.item(value).as_string())


def plain(value: Any) -> Any:
    """Tables and lists for `document`, without the keys that are at their defaults."""
    if isinstance(value, msgspec.Struct):
        config = value.__struct_config__
        table = {config.tag_field: config.tag} if config.tag_field else {}
        for field in msgspec.structs.fields(value):
            default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
            if (item := getattr(value, field.name)) != default:
                table[field.encode_name] = plain(item)
        return table
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value
