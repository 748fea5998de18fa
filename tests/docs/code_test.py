"""The code in the manual compiles. context.hpp declares what its C++ takes for granted."""

import ast
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.md")])
STATEMENT = re.compile(r"(ARMQ_\w+|for|if|return|while)\b|[\w:.>-]+\(.*\);")


def blocks(language):
    """Each with its page and the number of its first line."""
    for page in PAGES:
        text = page.read_text()
        for found in re.finditer(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
            yield page, text.count("\n", 0, found.start(1)) + 1, found[1]


def as_namespace(name, page, first_line, code):
    """From the paragraph of its first statement on, a block is the body of a function."""
    lines = [
        "" if line.startswith("#include") or line.endswith("{ ... }") else line
        for line in code.splitlines()
    ]
    start = next(
        (
            i
            for i, line in enumerate(lines)
            if STATEMENT.match(line) and "static_assert" not in line
        ),
        len(lines),
    )
    while 0 < start < len(lines) and lines[start - 1]:
        start -= 1
    # As a template that nothing calls, it is checked without instantiating every kernel.
    return [
        f'namespace {name} {{ using namespace context;\n#line {first_line} "{page}"',
        *lines[:start],
        f'template <class> armq::Status body() {{\n#line {first_line + start} "{page}"',
        *lines[start:],
        "return {}; } }",
    ]


def test_the_cpp_compiles():
    found = list(blocks("cpp"))
    assert found
    unit = [
        line for *_, code in found for line in re.findall(r"^#include <.*>", code, re.MULTILINE)
    ]
    unit.append('#include "tests/docs/context.hpp"')
    for number, block in enumerate(found):
        unit += as_namespace(f"block_{number}", *block)
    compiler = [os.environ.get("CXX", "c++"), "-std=c++20", "-fsyntax-only", "-Iinclude", "-I."]
    done = subprocess.run(
        [*compiler, "-xc++", "-"], input="\n".join(unit), cwd=ROOT, text=True, capture_output=True
    )
    assert done.returncode == 0, done.stderr


def test_the_python_parses():
    """tests/python runs that of docs/python.md too."""
    found = list(blocks("python"))
    assert found
    for page, first_line, code in found:
        ast.parse("\n" * (first_line - 1) + code, page)
