"""A real model server on loopback: llama.cpp with a tiny model. Its replies and its counts are not ours."""

import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from support import needs
from support.project import clean_env, wait_until

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
NAME = "smol"
CONTEXT = 8192
# scripts/setup-system installs this build. The lines that we read from its log may differ in another.
PROGRAM = needs.TEST_CACHE / "llama.cpp-9222" / "bin" / "llama-server"
# Raise the number after a change to the conversion.
WEIGHTS = needs.TEST_CACHE / "models" / "SmolLM2-135M-Instruct-1.gguf"


class Tokens(NamedTuple):
    input: int
    cached: int
    output: int


class RealModel:
    def __init__(self, log):
        if not PROGRAM.exists():
            needs.missing("llama.cpp is not installed; scripts/test installs it with micromamba")
        if not WEIGHTS.exists():
            _make_weights()
        options = {
            "--model": WEIGHTS,
            "--alias": NAME,
            "--chat-template-file": Path(__file__).with_name("chat_template.jinja"),
            "--host": "127.0.0.1",
            "--port": 0,
            "--ctx-size": CONTEXT,
            # Threads wait for each other by spinning, which is very slow while other tests use the cores.
            "--threads": 1,
            # One slot, so that each request finds the last one's prompt in the cache.
            "--parallel": 1,
            "--temp": 0,
            # The model may never stop by itself. A request's own limit replaces this one, and pi's is thousands,
            # so a reply also ends with its first line.
            "--n-predict": 100,
            "--reverse-prompt": "\n",
            # The lowest level that logs each prompt's cached part.
            "--log-verbosity": 4,
        }
        argv = [PROGRAM, "--offline", "--no-ui", *(str(word) for option in options.items() for word in option)]
        self._log = log
        with log.open("w") as file:
            self._process = subprocess.Popen(argv, env=clean_env(), stdin=subprocess.DEVNULL, stdout=file, stderr=file)

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    @property
    def url(self):
        """Waits until the model has loaded."""

        def listening():
            assert self._process.poll() is None, self.log[-4000:]
            return re.search(r"server is listening on (\S+)\n", self.log)

        return f"{wait_until(listening)[1]}/v1"

    def answered(self):
        """The tokens of each request that it has answered, from its log, which fairtrial never sees."""
        # A reply can leave before its last lines are written.
        wait_until(lambda: self.log.count("| new prompt,") == self.log.count("| stop processing:"))
        requests = self.log.split("| new prompt,")[1:]
        return [_tokens_in(lines) for lines in requests if "| cached n_tokens" in lines]

    def close(self):
        self._process.kill()
        self._process.wait()


def _tokens_in(lines):
    def count(pattern):
        return int(re.search(pattern, lines, re.MULTILINE)[1])

    return Tokens(
        input=count(r"^prompt eval time = .* / +(\d+) tokens"),
        cached=count(r"\| cached n_tokens = (\d+)"),
        output=count(r"^ +eval time = .* / +(\d+) tokens"),
    )


def _make_weights():
    # Imported here, since every xdist worker collects this file and few runs convert.
    import huggingface_hub

    from support import gguf_file

    WEIGHTS.parent.mkdir(parents=True, exist_ok=True)
    # The rename lets no other test run see half a file, and the download is not kept.
    with tempfile.TemporaryDirectory(dir=WEIGHTS.parent) as scratch:
        folder = Path(scratch)
        try:
            for name in gguf_file.SOURCES:
                huggingface_hub.hf_hub_download(MODEL, name, local_dir=folder, token=False)
        except Exception as error:
            needs.missing(f"{MODEL} could not be downloaded: {error}")
        gguf_file.convert(folder, folder / WEIGHTS.name)
        (folder / WEIGHTS.name).replace(WEIGHTS)
