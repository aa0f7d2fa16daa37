"""Makes up arguments from a tool's schema alone, which is all that a model has."""

import math
import re
from random import Random
from typing import Any

Schema = dict[str, Any]

FORMATS = {
    "date": "2024-02-29",
    "date-time": "2024-02-29T12:00:00Z",
    "email": "ada@example.com",
    "uri": "https://example.com/a?b=c&d",
    "uuid": "123e4567-e89b-42d3-a456-426614174000",
}
# The first that fits a pattern is used. Awkward text leads, since it tests the encoding.
TEXTS = [
    "a b&c=d+e",
    "abc",
    "sha256:" + "a" * 64,
    "123",
    "a" * 40,
    "refs/heads/main",
    "ssh-rsa AAAA",
    "GHSA-2345-2345-2345",
    "1.2.3",
]
PLAIN_TEXTS = TEXTS[1:]


class Unknown(Exception):
    """The schema says too little to be sure of a value that the server takes."""


def arguments(schema: Schema, random: Random) -> dict[str, Any]:
    """All the required arguments, and about half of the others."""
    rule = re.match(r"The body needs (.*?)(, or|\.$)", schema.get("description", ""))
    chosen = re.findall("`(.*?)`", rule[1]) if rule else []
    rivals = set(re.findall("`(.*?)`", schema.get("description", ""))) - set(chosen)
    properties = {name: field for name, field in schema["properties"].items() if name not in rivals}
    in_body = [
        name for name, field in properties.items() if "Required if a body" in field.get("description", "")
    ]
    required = [*schema.get("required", []), *chosen, *in_body]
    return fields({"properties": properties, "required": required}, random, is_outer=True)


def fields(schema: Schema, random: Random, is_outer: bool = False) -> dict[str, Any]:
    made: dict[str, Any] = {}
    for name, field in schema.get("properties", {}).items():
        is_required = name in schema.get("required", [])
        is_needed = is_required or has_required(field) or len(made) < schema.get("minProperties", 0)
        if is_needed or random.random() < 0.5:
            try:
                made[name] = value(field, random, TEXTS)
            except Unknown:
                if is_required and not is_outer:
                    raise
                if is_required:
                    made[name] = {"object": {}, "array": []}.get(kind(field), "abc")
    return made


def has_required(schema: Schema) -> bool:
    """Prism reads a `deepObject` that was left out as an empty one, and then misses its required fields."""
    return "required" in schema or any(map(has_required, schema.get("properties", {}).values()))


def kind(schema: Schema) -> str:
    written = schema.get("type", "object" if "properties" in schema else "any")
    return str(written if isinstance(written, str) else written[0])


def value(schema: Schema, random: Random, texts: list[str]) -> Any:
    listed: list[Any] = schema.get("enum") or schema.get("examples", [])
    if choices := [choice for choice in listed if choice is not None]:
        return random.choice(choices)
    if branches := [branch for branch in schema.get("anyOf", []) if branch.get("type") != "null"]:
        # In a URL, digits fit both branches of `oneOf: [integer, string]`, which Prism then refuses.
        if {kind(branch) for branch in branches} == {"integer", "string"}:
            branches = [branch for branch in branches if kind(branch) == "string"]
        return value(joined(schema, random.choice(branches)), random, texts)
    match kind(schema):
        case "string":
            return text(schema, texts)
        case "integer" | "number":
            least = schema.get("minimum", schema.get("exclusiveMinimum", 0) + 1)
            return min(math.ceil(least), schema.get("maximum", math.inf))
        case "boolean":
            return random.random() < 0.5
        case "array" if "items" in schema:
            return [value(schema["items"], random, PLAIN_TEXTS) for _ in range(schema.get("minItems") or 1)]
        case "object" if "properties" in schema and (made := fields(schema, random)):
            return made
        case "object" if isinstance(schema.get("additionalProperties"), dict):
            return {"key": value(schema["additionalProperties"], random, texts)}
    raise Unknown


def joined(schema: Schema, branch: Schema) -> Schema:
    both = {keyword: rule for keyword, rule in schema.items() if keyword != "anyOf"} | branch
    if "properties" in both:
        outer, inner = schema.get("properties", {}), branch.get("properties", {})
        both["properties"] = {name: outer.get(name, {}) | inner.get(name, {}) for name in outer | inner}
        both["required"] = schema.get("required", []) + branch.get("required", [])
    return both


def text(schema: Schema, texts: list[str]) -> str:
    if schema.get("format") in FORMATS:
        return FORMATS[schema["format"]]
    pattern = schema.get("description", "").partition("Pattern: ")[2]
    for candidate in texts:
        sized = candidate.ljust(schema.get("minLength", 0), "a")[: schema.get("maxLength")]
        try:
            if re.search(pattern, sized):
                return sized
        except re.error:
            break
    raise Unknown
