"""What `armq diff` writes: names, colours, pages and refusals."""

import os
import pty
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from analysis.hunt import FIXTURES
from peers.command import COMMAND, call

ODD_NAME = "<script>alert('é')</script>&amp;\"\x1b[2J"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_names_stay_text(hunt):
    hunt.model = hunt.save("model", names={"left": ODD_NAME})
    other, path = hunt.tosa("other", fault="relu", at="left"), hunt.folder / "page.html"
    assert hunt.diff(other, "--html", path)["first_parting"] == ODD_NAME
    shown = ODD_NAME.replace("\x1b", "\\x1b")
    printed = call("diff", hunt.model, hunt.input, "--against", other, status=1).stdout
    assert "\x1b" not in printed
    assert printed.splitlines()[-1].startswith(f"The first layer that parts is {shown} ")

    page = Page(path.read_text())
    assert f"The first layer that parts is {shown} " in page.text
    assert {"svg", "polyline", "rect"} <= set(page.tags)
    assert not {"script", "link", "img"} & set(page.tags)
    assert all(value[0] == "#" for key, value in page.attributes if key in ("href", "src"))


@pytest.mark.parametrize(("no_color", "has_colour"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_it_is_declined(hunt, no_color, has_colour):
    screen, terminal = pty.openpty()
    words = [COMMAND, "diff", hunt.input, hunt.input]
    environment = {**os.environ, "NO_COLOR": no_color, "TERM": "xterm"}
    subprocess.run(words, stdout=terminal, env=environment, check=True, timeout=60)
    assert (b"\x1b[" in os.read(screen, 4096)) == has_colour
    os.close(screen)
    os.close(terminal)


def test_no_result_replaces_what_was_read(hunt):
    other, alias = hunt.tosa("other"), hunt.folder / "alias"
    alias.symlink_to(hunt.model)
    before = [path.read_bytes() for path in (hunt.model, hunt.input, other)]
    for words in [
        ["diff", hunt.model, hunt.input, "--html", hunt.input],
        ["diff", hunt.model, hunt.input, "--against", other, "--html", other],
        ["lower", alias, "-o", hunt.model],
        ["emit", hunt.model, "-o", hunt.model],
    ]:
        assert "is read by this command" in call(*words, status=2).stderr
    assert [path.read_bytes() for path in (hunt.model, hunt.input, other)] == before


def test_bad_input_is_refused_and_leaves_no_page(hunt):
    small, empty, alien = hunt.folder / "small.npy", hunt.folder / "empty", hunt.folder / "alien"
    empty.mkdir()
    alien.mkdir()
    for path in (small, alien / "x.npy"):
        np.save(path, np.zeros(7, np.int8))
    run = [hunt.model, hunt.input]
    for words, message in [
        ([hunt.input], "give one more array"),
        ([hunt.input, small], "another number of elements"),
        ([small, small, "--layout", "NCHW"], "does not fit the shape [7]"),
        ([small, small, "--scale", "nan"], "scale"),
        ([small, small, "--scale", "inf"], "--scale: inf is not a finite number"),
        ([small, small, "--tolerance", -1], "--tolerance: -1 is not a finite number of 0 or more"),
        ([small, small, "--zero-point", 1], "needs --scale"),
        ([small, small, "--isa", "portable"], "need a model"),
        ([small, small, "--threads", 2], "need a model"),
        ([small, small, "--fuse-rescales"], "need a model"),
        ([*run, "--scale", 2], "describe two arrays"),
        ([*run, "--tolerance", "nan"], "tolerance"),
        ([*run, "--against", empty], "holds no .npy"),
        ([*run, "--against", alien], "none of its tensors"),
        ([*run, "--against", hunt.folder / "absent"], "absent"),
        ([*run, "--against", hunt.save("other", ["sum"])], "has no output like 'head'"),
        ([*run, "--against", FIXTURES / "residual_int8.pt2"], "the same network?"),
        ([*run, "--max-arena", 1000], "--max-arena"),
    ]:
        done = call("diff", *words, "--html", hunt.folder / "page.html", status=2)
        assert (message in done.stderr, done.stdout) == (True, ""), done.stderr
    assert not (hunt.folder / "page.html").exists()
