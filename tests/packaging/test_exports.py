"""A shared build exports the public API, all of it and nothing else."""

import re

from builds import ROOT, run

PUBLIC_TEXT = "".join(header.read_text() for header in (ROOT / "include").rglob("*.h"))
PUBLIC_CODE = re.sub(r"//.*", "", PUBLIC_TEXT)


def symbols(prefix, pattern, *options, kinds):
    libraries = list(prefix.rglob(pattern))
    assert libraries
    table = run("nm", "--demangle", "--defined-only", *options, *libraries)
    return set(re.findall(rf"^\w+ [{kinds}] (.*)$", table, re.MULTILINE))


def scope_of(symbol):
    """["tfckpt", "Saver", "save"] for "tfckpt::Saver::save[abi:cxx11](long)"."""
    name = re.sub(r"^(typeinfo|typeinfo name|vtable) for ", "", symbol)
    return re.split(r"[(\[<]", name)[0].split("::")


def is_public(symbol):
    scope = scope_of(symbol)
    if scope[0] != "tfckpt" or scope[1] == "os" or "Impl" in scope:
        return False
    if scope[1] == "internal":  # What the public headers' templates call.
        return bool(re.search(rf"TFCKPT_\w*API[^;{{(]*\b{scope[2]}\b", PUBLIC_CODE))
    return bool(re.search(rf"\b{scope[1]}", PUBLIC_CODE))


def test_nothing_else_is_exported(shared):
    exported = symbols(shared, "libtfckpt*.so", "--dynamic", kinds="A-Za-z")
    exported -= symbols(shared, "libtfckpt_c.so", "--dynamic", kinds="A-Za-z")  # See test_c.py.
    assert any(symbol.startswith("tfckpt::Saver::save") for symbol in exported)
    assert sorted(symbol for symbol in exported if not is_public(symbol)) == []


def test_every_public_function_is_exported(static, shared):
    defined = symbols(static, "libtfckpt*.a", "--extern-only", kinds="T")
    public = {symbol for symbol in defined if is_public(symbol)}
    assert len(public) > 50
    assert sorted(public - symbols(shared, "libtfckpt*.so", "--dynamic", kinds="A-Za-z")) == []
