"""What is known of JavaScript's globals and of the usual packages."""

import re


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


PURE_GLOBALS = _names(
    """
    AbortController AbortSignal AggregateError Array ArrayBuffer BigInt Boolean Buffer Date Error Infinity Intl JSON
    Map Math NaN Number Object Promise RangeError RegExp Set String Symbol SyntaxError TextDecoder TextEncoder
    TypeError URL URLSearchParams Uint8Array WeakMap WeakSet __dirname __filename arguments atob btoa clearTimeout
    console crypto decodeURI decodeURIComponent encodeURI encodeURIComponent isFinite isNaN parseFloat parseInt
    setImmediate setTimeout structuredClone undefined
    """
)
WITH_EFFECT = _names("assign defineProperty defineProperties setPrototypeOf setTimeout setImmediate")
"""Among those, and their methods."""
READING_METHODS = _names(
    """
    at concat endsWith entries every extend filter find flat flatMap forEach from includes indexOf join keys map match
    padEnd padStart repeat replace replaceAll slice some split startsWith test toLowerCase toSorted toString
    toUpperCase trim trimEnd trimStart values
    """
)
CALLING_BACK = _names("every filter find flatMap forEach map some toSorted")
GIVING_TEXT = _names(
    "join padEnd padStart readFileSync repeat replace replaceAll stringify toString trim trimEnd trimStart"
)
READING_FILES = _names("readFile readFileSync promises")
LOOKING_AT_FILES = _names("access accessSync existsSync readdir readdirSync stat statSync")
SETTING_A_PACKAGE = _names("config globalRegistry setErrorMap setGlobalConfig use")
CLOCKS = _names("now hrtime uptime")

_STATELESS = re.compile(
    r"(node:)?(assert|buffer|crypto|path|querystring|timers/promises|url|util|zlib)(/.*)?"
    r"|(zod|valibot|arktype|ajv|chai|yaml|js-yaml|lodash|lodash-es|diff|dedent|semver|date-fns|fastest-levenshtein)(/.*)?"
)
_FILES = re.compile(r"(node:)?fs(/promises)?")


def is_stateless(specifier: str) -> bool:
    """It may be upgraded, and keeps nothing that an agent could change."""
    return _STATELESS.fullmatch(specifier) is not None


def is_files(specifier: str) -> bool:
    return _FILES.fullmatch(specifier) is not None
