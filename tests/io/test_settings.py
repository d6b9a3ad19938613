import contextlib
import json
from dataclasses import dataclass
from typing import ClassVar

import pytest
from hypothesis import given
from hypothesis import strategies as st

import napari_moran as nm
from napari_moran.backend.settings import Settings, setting
from napari_moran.io.settings import load_all_settings, load_settings, save_settings

TUNED = nm.SegmentSettings(order=7, alpha=0.0001, pixel_size_um=0.0645, channel="Ünï 绿")


@dataclass(frozen=True, kw_only=True)
class OtherSettings(Settings):
    analysis: ClassVar[str] = "other"
    size: int = setting(1, "Size", "")


def test_round_trip_with_versions(tmp_path):
    save_settings(tmp_path / "s.json", TUNED, images=["a.tif"])
    assert load_settings(tmp_path / "s.json", nm.SegmentSettings) == TUNED
    document = json.loads((tmp_path / "s.json").read_text(encoding="utf-8"))
    assert document["format_version"] == 2
    assert document["versions"]["napari-moran"] == nm.__version__
    assert document["images"] == ["a.tif"]


def test_several_by_name(tmp_path):
    path = tmp_path / "s.json"
    named = {"first": TUNED, "second": nm.SegmentSettings(), "other": OtherSettings(size=3)}
    save_settings(path, named)
    assert load_all_settings(path, nm.SegmentSettings, OtherSettings) == named
    assert load_settings(path, OtherSettings).size == 3
    assert load_settings(path, nm.SegmentSettings, "first") == TUNED
    with pytest.raises(nm.InputError, match="segment as first, segment as second, other"):
        load_settings(path, nm.SegmentSettings)


def file_with(values):
    return f'{{"format_version": 1, "settings": {{"segment": {{{values}}}}}}}'


def test_a_typed_file_needs_only_what_it_changes(tmp_path):
    (tmp_path / "s.json").write_text("\ufeff" + file_with('"Order": 3.0'), encoding="utf-8")
    assert load_settings(tmp_path / "s.json", nm.SegmentSettings) == nm.SegmentSettings(order=3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ('{"order": 3}', "not a settings file"),
        ('{"format_version": 3, "settings": {}}', "newer napari-moran"),
        (file_with('"ordre": 3'), "no setting 'ordre'"),
        (file_with('"order": 300'), "from 1 to 64"),
        (file_with('"order": 3, "order": 4'), "'order' twice"),
        (file_with('"order": 3, "ORDER": 4'), "given twice"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_name_the_cause(tmp_path, text, cause):
    (tmp_path / "s.json").write_text(text)
    with pytest.raises(nm.InputError, match=rf"s\.json.*{cause}"):
        load_settings(tmp_path / "s.json", nm.SegmentSettings)


NAMES = st.sampled_from([*nm.SegmentSettings.specs(), "analysis", "settings", "segment"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=4,
)


@given(st.just(1) | VALUES, st.dictionaries(NAMES, VALUES, max_size=3) | VALUES)
def test_any_json_gives_settings_or_a_sentence(tmp_path_factory, version, entry):
    path = tmp_path_factory.getbasetemp() / "fuzzed.json"
    path.write_text(json.dumps({"format_version": version, "settings": {"segment": entry}}))
    with contextlib.suppress(nm.InputError):
        assert isinstance(load_settings(path, nm.SegmentSettings), nm.SegmentSettings)


@pytest.mark.parametrize(("version", "snr"), [(1, 7), (2, 5)])
def test_the_least_snr_of_format_1_keeps_its_strictness(tmp_path, version, snr):
    document = {"format_version": version, "settings": {"detect": {"Min_SNR": 5}}}
    (tmp_path / "a.json").write_text(json.dumps(document))
    assert load_settings(tmp_path / "a.json", nm.DetectSettings).min_snr == snr
