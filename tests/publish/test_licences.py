"""Licences as packages state them, and when they become SPDX expressions."""

from email.parser import HeaderParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.licenses import canonicalize_license_expression

from stackbuild.publish import licences
from stackbuild.publish.licences import Licence, debian_licences, model_licences, python_licences

HEADER = "Format: https://www.debian.org/doc/packaging-manuals/copyright-format/1.0/\n\n"
CLASSIFIER = "Classifier: License :: OSI Approved :: "
TEXT = "Our Licence\n" + " You may use it on weekdays.\n" * 20


def read_python(fields):
    return python_licences(HeaderParser().parsestr(f"Name: a\n{fields}\n\nLicense: ISC\n"))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("License-Expression: mit or 0BSD\nLicense: Zlib", [("mit or 0BSD", "MIT OR 0BSD")]),
        ("License-Expression: Ours", [("Ours", None)]),
        (f"License: BSD-3-Clause\n{CLASSIFIER}BSD License", [("BSD-3-Clause", "BSD-3-Clause")]),
        (f"License: BSD\n{CLASSIFIER}BSD License", [("BSD", None), ("BSD License", None)]),
        (f"License: MIT License\n{CLASSIFIER}MIT License", [("MIT License", "MIT")]),
        (f"License: UNKNOWN\n{CLASSIFIER}MIT License", [("MIT License", "MIT")]),
        (f"{CLASSIFIER}Apache Software License", [("Apache Software License", None)]),
        (f"License: {TEXT}{CLASSIFIER}MIT License", [("MIT License", "MIT")]),
        ("License: UNKNOWN\nClassifier: License :: OSI Approved\nClassifier: Topic :: MIT", []),
    ],
)
def test_python_metadata(fields, expected):
    assert [(one.name, one.spdx) for one in read_python(fields)] == expected


def test_a_licence_text_is_kept_under_its_first_line():
    assert read_python(f"License: {TEXT}") == (Licence("Our Licence", None, TEXT.strip()),)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("GPL-2+", ["GPL-2.0-or-later"]),
        ("LGPL-2.1", ["LGPL-2.1-only"]),
        ("Expat", ["MIT"]),
        ("BSD-3-clause or GPL-2", ["BSD-3-Clause OR GPL-2.0-only"]),
        ("GPL-2 or ISC, and Zlib", ["GPL-2.0-only OR ISC", "Zlib"]),
        *((name, [None]) for name in ("GPL", "MIT", "GPL-2.1", "public-domain", "ISC or")),
        ("GPL-3+ with Bison exception", [None]),
        ("GPL-1+ or Artistic", [None]),
        ("ISC, and Zlib, or GPL-2", [None]),
        ("", []),
    ],
)
def test_a_machine_readable_copyright_file(name, expected):
    text = f"{HEADER}Files: *\nLicense: {name}\n Its text.\n \nLicense: Unused\n Its text.\n"
    assert [one.spdx for one in debian_licences(text)] == expected


def test_a_free_form_copyright_file_gives_only_the_licences_that_it_refers_to():
    text = (
        "License: The library is under\nthe LGPL, see `/usr/share/common-licenses/LGPL-2.1'.\n"
        "For the tools, see /usr/share/common-licenses/GPL. Others: /usr/share/common-licenses/ ."
    )
    assert debian_licences(text) == (Licence("GPL"), Licence("LGPL-2.1"))
    assert debian_licences("Permission is hereby granted, free of charge") == ()


@pytest.mark.parametrize(
    ("front_matter", "expected"),
    [
        ("language: en\r\nlicense: apache-2.0\r", [Licence("apache-2.0", "Apache-2.0")]),
        ("license: other\nlicense_name: ours", [Licence("ours")]),
        ("license: [mit, llama2]", [Licence("mit", "MIT"), Licence("llama2")]),
        *((text, []) for text in ("license: unknown", "license: {a: b}", "license: [", "- a", "")),
    ],
)
def test_a_model_card(front_matter, expected):
    assert list(model_licences(f"---\n{front_matter}\n---\nlicense: isc\n---\n")) == expected


def test_the_tables_hold_valid_spdx_ids():
    ids = [*licences._SPDX_OF_CLASSIFIER.values(), *licences._SPDX_OF_DEBIAN_NAME.values()]
    assert [canonicalize_license_expression(one) for one in ids] == ids


WORDS = [
    *("GPL-2+", "MIT", "Expat", " or ", " and ", ", and ", " with ", "(", ")", "\n", "\n\n", " "),
    *("License:", "Files: *", CLASSIFIER, "::", "LicenseRef-", "+"),
]


@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=3)).map("".join))
def test_any_text_gives_named_licences_and_only_valid_expressions(text):
    found = (
        *debian_licences(f"{HEADER}Files: *\nLicense: {text}"),
        *read_python(f"License:{text}"),
    )
    for licence in (*found, *model_licences(f"---\nlicense: {text}\n---")):
        assert licence.name.strip()
        assert not licence.spdx or canonicalize_license_expression(licence.spdx) == licence.spdx
