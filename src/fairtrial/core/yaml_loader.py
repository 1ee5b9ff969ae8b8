"""YAML in which only what JSON would call a boolean or a number is one.

PyYAML follows YAML 1.1, where the answer `no` is False, `007` is 7 and `12:30` is 750.
"""

import re
from typing import Any

import yaml

_SCALARS = {
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?((0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]+)?",
    "null": r"~|null|Null|NULL|",
    "merge": r"<<",
}


class Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: dict[Any, Any] = {}

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for name, _ in node.value:
            if isinstance(name, yaml.ScalarNode) and name.value != "<<":
                if name.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"the field {name.value!r} is given twice", name.start_mark)
                seen.add(name.value)
        return node

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        super().flatten_mapping(node)
        # Merges of merges would otherwise double at each level.
        node.value = list({id(name): (name, value) for name, value in node.value}.values())


for _kind, _pattern in _SCALARS.items():
    Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_kind}", re.compile(f"^(?:{_pattern})$"), None)
