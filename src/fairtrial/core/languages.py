"""The names of the files in which a project declares its evaluations."""

NODE_SUFFIXES = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
SUFFIXES = (".py", *NODE_SUFFIXES)
EVAL_SUFFIXES = tuple(f".eval{suffix}" for suffix in SUFFIXES)
CONFIGS = tuple(f"fairtrial.config{suffix}" for suffix in (".py", ".ts", ".mts", ".js", ".mjs"))


def without_suffix(name: str) -> str:
    return name.rpartition(".")[0] if name.endswith(SUFFIXES) else name
