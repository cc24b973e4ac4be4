"""What the tests of trace reading share."""
import json
import os

import harness

DECODERS = ("fast", "babeltrace")


def need_babeltrace():
    if "#define WITH_BABELTRACE" not in (harness.BUILD / "config.h").read_text():
        raise harness.Skip("built without libbabeltrace2")


def read(path, decoder="fast", *options):
    """The summary of a trace with every table, and what was said on standard error."""
    if decoder == "babeltrace":
        need_babeltrace()
    done = harness.run("--summary", "-f", "json", "-T", "all", *options, path,
                       env={**os.environ, "TRACETOP_DECODER": decoder})
    return json.loads(done.stdout), done.stderr
