import os
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from locac_tui.core.errors import LocacError
from locac_tui.system.decoding import count_lines, decode, split_lines
from locac_tui.target.files import read_text
from tests.target.trees import make_target


def test_a_line_ends_where_python_ends_it(tmp_path):
    target = make_target(tmp_path, {"a": "a\fb\u2028c\rd\r\n\nlast"})
    assert read_text(target, "a").lines == ["a\fb\u2028c", "d", "", "last"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "latin-1"])
def test_encodings(tmp_path, encoding):
    target = make_target(tmp_path, {"a": "café\r\nthé\r\n".encode(encoding)})
    assert read_text(target, "a").lines == ["café", "thé"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_mark_gives_the_encoding_its_usual_name(encoding):
    assert decode("\ufeffé\n".encode(encoding), "a") == ("é\n", encoding, "\ufeff".encode(encoding))


def test_an_empty_file_logs_no_warning(caplog):
    assert (decode(b"", "a"), caplog.records) == (("", "utf-8", b""), [])


@given(st.sampled_from([b"", b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf"]), st.binary(max_size=24))
def test_decoding_loses_nothing_and_gives_valid_unicode(bom, data):
    decoded = decode(bom + data, "a.py")
    assert decoded.bom + decoded.text.encode(decoded.encoding) == bom + data
    assert decoded.text.encode().decode() == decoded.text
    assert count_lines(decoded.text) == len(split_lines(decoded.text))


@pytest.mark.parametrize(
    ("name", "head"),
    [
        ("hook", b"# \0"),
        ("a.js", b"//" + b"\0\1" * 9999),
        ("run", b"#!/bin/sh " + b"\0" * 999),
        ("a", b"\xff\xfe "),
    ],
    ids=["one NUL", "padded source", "padded script", "false BOM"],
)
def test_code_cannot_pass_for_something_else(tmp_path, name, head):
    assert read_text(make_target(tmp_path, {name: head + b"\neval(xs)\n"}), name).lines[1] == "eval(xs)"


@pytest.mark.parametrize(
    ("path", "cause"),
    [("blob", "binary"), ("pipe", "FIFO"), ("src", "folder"), (".", "folder"), ("big", "too large")],
)
def test_what_is_not_text_is_an_error(tmp_path, path, cause):
    target = make_target(tmp_path, {"blob": random.Random(1).randbytes(4096), "src/a": "", "big": ""})
    os.mkfifo(target.root / "pipe")
    os.truncate(target.root / "big", 2**31)
    with pytest.raises(LocacError, match=cause):
        read_text(target, path)


def test_a_missing_file_suggests_near_names_but_no_excluded_one(tmp_path):
    target = make_target(tmp_path, {"src/scanner.py": "", "server.pem": ""}, exclude=["*.pem"])
    for path in ("scanner.py", "src/scaner.py"):
        with pytest.raises(LocacError, match=r"Did you mean src/scanner\.py\?"):
            read_text(target, path)
    with pytest.raises(LocacError, match="List the files"):
        read_text(target, "server.pe")
