import sys

from docs.code_test import ROOT, blocks


def test_the_manual_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setitem(sys.modules, "tosa_reference_model", None)  # The manual replaces it.
    found = [code for page, _, code in blocks("python") if page.name == "python.md"]
    assert found
    for code in found:
        exec(code, {})
