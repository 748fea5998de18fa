"""Builds and runs C programs on the host, with the models that `armq emit` has put in a folder."""

import subprocess

import numpy as np
from peers.command import call, generator_for
from peers.tflite_model import Net

WARNINGS = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]
PRELUDE = """
#include <assert.h>
#include <stdio.h>
#include <string.h>
"""


def emit(model, header, *flags, status=0):
    return call("emit", model, "-o", header, "--copy-headers", *flags, status=status)


def tool(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_and_run(folder, source):
    """With no include path, and linked by the C compiler."""
    includes = "".join(f'#include "{header.name}"\n' for header in sorted(folder.glob("*.h")))
    (folder / "main.c").write_text(PRELUDE + includes + source)
    sources = [path.name for path in folder.glob("*.cpp")]
    tool(folder, "g++", "-std=c++20", "-fno-exceptions", "-fno-rtti", *WARNINGS, "-c", *sources)
    objects = [path.name for path in folder.glob("*.o")]
    tool(folder, "gcc", "-std=c99", *WARNINGS, "main.c", *objects, "-lm", "-o", "main")
    return tool(folder, "./main")


def save_net(path, dtype, layers, samples=1):
    """Writes the .tflite model that `layers(net)` makes. Gives the path of each input's array."""
    net = Net(dtype, generator_for(path.stem))
    net.end(layers(net))
    path.write_bytes(net.serialize())
    paths = []
    for i, column in enumerate(zip(*(net.sample() for _ in range(samples)), strict=True)):
        paths.append(path.with_name(f"{path.stem}_{i}.npy"))
        np.save(paths[-1], np.stack(column) if samples > 1 else column[0])
    return paths
