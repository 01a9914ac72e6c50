import copy
import gzip
import hashlib
import json
import tracemalloc

import pytest
import rfc8785
from hypothesis import given
from hypothesis import strategies as st

from benchsuite_runner.errors import BundleError, InputError, TooLargeError
from benchsuite_runner.schema import canonical
from benchsuite_runner.schema.reading import MAX_BUNDLE_BYTES, read_bundle
from tests.support.bundles import bundle, case, encoded

CLEAN = bundle(case(), case("launch", 7.5e-7), label='Ноутбук 日本語 [{"\\', run_id="run-1")
TEXT = json.dumps(CLEAN, indent=2, ensure_ascii=False)
json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**53) + 1, 2**53 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
    max_leaves=12,
)


@given(json_values)
def test_the_canonical_form_is_that_of_rfc_8785(value):
    assert canonical.write(canonical.parse(json.dumps(value))) == rfc8785.dumps(value)


def test_numbers_and_keys_at_the_edges_of_the_canonical_form():
    numbers = [
        1e-7,
        1e-6,
        1.5e-5,
        -2.5e-9,
        1e15,
        2.0**53,
        1e16,
        1e20,
        1e21,
        -0.0,
        "1e-07",
        '\\"2.0,',
        "3e5]",
    ]
    value = {"\U0001f600": numbers, "\ufb33": 1, "a": 2}
    assert canonical.write(canonical.parse(json.dumps(value))) == rfc8785.dumps(value)


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.encode("utf-8-sig"),
        (TEXT.replace("\n", "\r\n") + "\r\n").encode("utf-16"),
        TEXT.encode("utf-16-le"),
        b"\xfe\xff" + TEXT.encode("utf-16-be"),
        json.dumps(CLEAN, sort_keys=True, indent="\t").replace("15.5", "1.550E1").encode(),
        TEXT.replace('"suite_version": 1', '"suite_version": 1.0').encode(),
        gzip.compress(TEXT.encode("utf-16")),
        f"```json\n{TEXT}\n```\n".encode(),
    ],
    ids=[
        "BOM",
        "PowerShell",
        "UTF-16 without BOM",
        "big-endian",
        "reformatted",
        "1.0",
        "gzip",
        "fenced",
    ],
)
def test_a_bundle_as_people_save_it_has_the_id_of_the_clean_one(saved):
    assert read_bundle(saved).bundle_id == hashlib.sha256(rfc8785.dumps(CLEAN)).hexdigest()


@given(
    st.text(min_size=1, max_size=200),
    st.lists(st.floats(1e-8, 1e6), min_size=1, max_size=6),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_a_bundle_survives_the_round_trip(label, seconds, encoding):
    first = read_bundle(encoded(bundle(case(wobble=seconds), label=label)))
    assert read_bundle(first.bundle.to_json().encode(encoding)).bundle == first.bundle
    assert read_bundle(first.content).bundle_id == first.bundle_id
    assert first.bundle.label == label


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else ()
    for key, child in enumerate(value) if isinstance(value, list) else children:
        yield (*path, key)
        yield from places(child, (*path, key))


def changed(path, value):
    document = parent = copy.deepcopy(CLEAN)
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    return encoded(document)


@pytest.mark.parametrize("bad", [0, -1, float("nan"), float("inf"), 1e300, "1.5", True, None])
def test_a_time_must_be_a_finite_positive_number(bad):
    with pytest.raises(BundleError) as caught:
        read_bundle(changed(("cases", 1, "rounds", 2, "blocks", 0, 1), bad))
    assert caught.value.field == "cases.1.rounds.2.blocks.0.1"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"[1, 2]", "not a bundle"),
        (TEXT[:300].encode(), "cut off"),
        (gzip.compress(TEXT.encode())[:-20], "cut off"),
        (TEXT.encode("cp1251", "replace"), "save it as UTF-8"),
        (TEXT.replace('"origin"', '"label": "x", "origin"').encode(), "appears twice"),
        (changed(("format_version",), 2), "upgrade benchsuite"),
        (changed(("label",), "\ud800"), "surrogate"),
        (changed(("run_id",), "../../x"), "run_id"),
        (changed(("cases", 0, "rounds"), []), "needs rounds"),
        (changed(("cases", 0, "framework"), None), "cases.0.framework"),
        (changed(("cases", 1), CLEAN["cases"][0]), "same case appears twice"),
        (changed(("origin",), "reported"), "must name its source"),
        (changed(("fingerprint", "hostname"), "x"), "no such field"),
        (b"[" + b"9" * 5000 + b"]", "thousands of digits"),
        (b"[" * 100_000, "nested more than 20"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_bundle_gets_its_cause(content, message):
    with pytest.raises(InputError, match=message):
        read_bundle(content)


@given(st.data())
def test_damaged_bytes_give_a_bundle_or_a_message(data):
    content = bytearray(data.draw(st.sampled_from([TEXT.encode(), gzip.compress(TEXT.encode())])))
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(content)))
        content[start : start + data.draw(st.integers(0, 9))] = data.draw(st.binary(max_size=4))
    try:
        assert read_bundle(bytes(content)).bundle.format_version == 1
    except InputError as error:
        assert 10 < len(str(error)) < 400


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(bytes(8 * MAX_BUNDLE_BYTES), 1),
        bytes(MAX_BUNDLE_BYTES + 1),
        b"[" + b"{}," * 3_000_000 + b"0]",
    ],
    ids=["gzip bomb", "too long", "too many values"],
)
def test_input_past_a_limit_is_refused_in_bounded_memory(content):
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError, match="limit"):
            read_bundle(content)
        assert tracemalloc.get_traced_memory()[1] < 3 * MAX_BUNDLE_BYTES
    finally:
        tracemalloc.stop()
