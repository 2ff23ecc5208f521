"""Extracting a release and its updates produces the same tables as extracting the newer release."""

import io
import zipfile
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extract.spl.updates import parse_update_dates
from pipeline.errors import InputError
from pipeline.stages.extract import extract_labels
from tests.extract.spl.builders import (
    build_label,
    build_product,
    build_zip,
    drop_source_columns,
    extract_rows,
    get_column_values,
    read_rows,
    write_files,
)


def build_label_zip(date_prefix, set_id, version=1, kind="prescription"):
    """Return one label's zip, keyed by DailyMed's name for it."""
    xml = build_label(build_product(f"{set_id} {version}"), set_id=set_id, version=version)
    return {f"{kind}/{date_prefix}_{set_id}.zip": build_zip({"label.xml": xml, "box.jpg": b"\xff"})}


def build_update(added_files, deleted_names=()):
    return added_files | {
        "files_added.txt": "\n".join(added_files),
        "files_deleted.txt": "\n".join(deleted_names),
    }


def build_archives(**contents):
    return {f"{name}.zip": build_zip(files) for name, files in contents.items()}


def unpack_zips(files, depth):
    """Replace each zip in `files` with a directory of the same name, down to `depth` levels."""
    unpacked_files = {}
    for name, content in files.items():
        if depth and name.endswith(".zip"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                members = {f"{name[:-4]}/{member}": archive.read(member) for member in archive.namelist()}
            unpacked_files |= unpack_zips(members, depth - 1)
        else:
            unpacked_files[name] = content
    return unpacked_files


def get_label_versions(tables):
    return dict(get_column_values(tables["labels"], "set_id", "version"))


def get_table_contents(tables):
    return drop_source_columns(tables) | {"skipped": []}


ZIP_A1, ZIP_A2 = build_label_zip("20250101", "a"), build_label_zip("20260105", "a", 2)
ZIP_B1, ZIP_C1, ZIP_D1 = (
    build_label_zip("20250202", "b"),
    build_label_zip("20250303", "c"),
    build_label_zip("20260106", "d"),
)
RELEASE_FILES = ZIP_A1 | ZIP_B1 | ZIP_C1


@pytest.mark.parametrize(
    "transform_files",
    [
        lambda files: files,
        lambda files: unpack_zips(files, 1),
        lambda files: unpack_zips(files, 2),
        lambda files: {"downloads.zip": build_zip(files)},
        lambda files: RELEASE_FILES | build_update(ZIP_A2 | ZIP_D1, ZIP_A1 | ZIP_B1),
    ],
    ids=["zips", "directories", "all unpacked", "in one zip", "unpacked over the release"],
)
def test_release_plus_update_equals_newer_release(tmp_path, transform_files):
    tables = extract_rows(
        tmp_path / "old",
        transform_files(
            build_archives(release=RELEASE_FILES, update=build_update(ZIP_A2 | ZIP_D1, ZIP_A1 | ZIP_B1))
        ),
        2,
    )
    assert get_table_contents(tables) == get_table_contents(
        extract_rows(tmp_path / "new", build_archives(release=ZIP_A2 | ZIP_C1 | ZIP_D1))
    )
    assert get_column_values(tables["skipped"], "reason") == ["deleted"] * 2
    assert all(row["detail"].endswith("files_deleted.txt") for row in tables["skipped"])


def test_partitioned_update_applies_its_file_lists(tmp_path, monkeypatch):
    monkeypatch.setattr("extract.spl.archives.SMALL_ZIP_BYTES", 0)
    monkeypatch.setattr("pipeline.stages.extract.MIN_BATCH_BYTES", 1)
    files = build_archives(release=RELEASE_FILES, update=build_update(ZIP_A2, ZIP_A1 | ZIP_B1))
    assert get_label_versions(extract_rows(tmp_path, files, 2)) == {"a": 2, "c": 1}


def test_deletion_matches_zip_name_not_set_id(tmp_path):
    files = build_archives(
        release=RELEASE_FILES | ZIP_A2, update=build_update({}, [*ZIP_A1, "b", "prescription/20240101_c.zip"])
    )
    assert get_label_versions(extract_rows(tmp_path, files)) == {"a": 2, "b": 1, "c": 1}


def test_deleted_version_does_not_supersede_lower_version(tmp_path):
    files = build_archives(release=ZIP_A2, update=build_update(build_label_zip("20260201", "a", 1), ZIP_A2))
    assert get_label_versions(extract_rows(tmp_path, files)) == {"a": 1}


@pytest.mark.parametrize("kind", ["prescription", "otc"])
def test_update_may_replace_a_zip_of_the_same_name(tmp_path, kind):
    files = build_archives(
        release=ZIP_A2, update=build_update(build_label_zip("20260105", "a", 1, kind), ZIP_A2)
    )
    assert get_label_versions(extract_rows(tmp_path, files)) == {"a": 1}


@pytest.mark.parametrize(
    ("earlier_name", "later_name"),
    [
        ("dm_spl_daily_update_12312026", "dm_spl_daily_update_01042027"),
        ("dm_spl_weekly_update_122826_010127", "dm_spl_daily_update_01042027"),
        ("dm_spl_monthly_update_jan2027", "dm_spl_monthly_update_feb2027"),
        ("dm_spl_weekly_update_12282026_01012027", "dm_spl_daily_update_01042027"),
        ("dm_spl_daily_update_12312026", "dm_spl_weekly_update_12282026_01012027"),
    ],
)
def test_updates_are_ordered_by_file_name_date(tmp_path, earlier_name, later_name):
    restored_files = build_archives(
        release=RELEASE_FILES, **{earlier_name: build_update({}, ZIP_B1), later_name: build_update(ZIP_B1)}
    )
    assert "b" in get_label_versions(extract_rows(tmp_path / "restored", restored_files))
    deleted_files = build_archives(
        release=ZIP_A1, **{earlier_name: build_update(ZIP_B1), later_name: build_update({}, ZIP_B1)}
    )
    assert "b" not in get_label_versions(extract_rows(tmp_path / "withdrawn", deleted_files))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("dm_spl_daily_update_01022026.zip", (date(2026, 1, 2), date(2026, 1, 2))),
        ("dm_spl_weekly_update_122925_010226.zip", (date(2025, 12, 29), date(2026, 1, 2))),
        ("update_jan2020/DM_SPL_MONTHLY_UPDATE_FEB2028/", (date(2028, 2, 1), date(2028, 2, 29))),
        ("dm_spl_daily_update_13452026.zip", None),
        ("dm_spl_release_human_rx_part1.zip", None),
    ],
)
def test_update_name_parses_to_date_range(name, expected):
    assert parse_update_dates(name) == expected


@pytest.mark.parametrize(
    "files",
    [
        build_archives(dm_spl_daily_update_01062026=ZIP_A2 | ZIP_D1),
        build_archives(renamed=build_update(ZIP_A2 | ZIP_D1, ZIP_A1)),
        build_update(ZIP_A2 | ZIP_D1, ZIP_A1),
    ],
    ids=["by name", "renamed", "unpacked"],
)
def test_update_without_release_is_refused_if_it_removes_labels(tmp_path, files):
    tables = extract_rows(tmp_path, build_archives(release=RELEASE_FILES))
    update_directory = write_files(tmp_path / "update", files)
    with pytest.raises(InputError, match=r"remove 2 of the 3 labels.*pipeline extract --xml-dir"):
        extract_labels([update_directory], tmp_path / "out", 1)
    assert read_rows(tmp_path / "out") == tables

    for _ in range(2):
        assert extract_labels([update_directory], tmp_path / "new", 1).rows["labels"] == 2
    assert extract_labels([tmp_path / "in", update_directory], tmp_path / "out", 1).rows["labels"] == 4


def test_update_with_only_deletions_is_a_valid_second_input(tmp_path):
    inputs = [
        write_files(tmp_path / "a", RELEASE_FILES),
        write_files(tmp_path / "b", build_archives(update=build_update({}, ZIP_B1))),
    ]
    assert extract_labels(inputs, tmp_path / "out", 1).skipped == {"deleted": 1}


def test_renamed_updates_are_ordered_by_added_file_dates(tmp_path):
    files = build_archives(
        release=RELEASE_FILES,
        z=build_update(ZIP_A2, ZIP_A1 | ZIP_B1),
        y=build_update(ZIP_B1 | ZIP_D1),
        x=build_update({}, ZIP_D1),
    )
    assert get_label_versions(extract_rows(tmp_path, files)) == {"a": 2, "b": 1, "c": 1}


@settings(max_examples=20)
@given(
    daily_versions=st.lists(
        st.dictionaries(st.sampled_from("abc"), st.integers(1, 3)), min_size=2, max_size=5
    )
)
def test_overlapping_updates_equal_latest_release(tmp_path_factory, daily_versions):
    def build_release(label_versions):
        zips = (
            build_label_zip(f"2026010{version}", set_id, version)
            for set_id, version in label_versions.items()
        )
        return {name: content for files in zips for name, content in files.items()} | ZIP_D1

    def build_delta_update(old_files, new_files):
        return build_update(
            {name: new_files[name] for name in new_files.keys() - old_files.keys()},
            old_files.keys() - new_files.keys(),
        )

    releases = [build_release(label_versions) for label_versions in daily_versions]
    updates = {
        f"dm_spl_daily_update_011{day}2026": build_delta_update(*releases[day - 1 : day + 1])
        for day in range(1, len(daily_versions))
    }
    monthly_update = build_delta_update(releases[0], releases[-1])
    files = build_archives(release=releases[0], dm_spl_monthly_update_jan2026=monthly_update, **updates)
    tables = extract_rows(tmp_path_factory.mktemp("history"), files)
    assert get_label_versions(tables) == daily_versions[-1] | {"d": 1}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_list_encoding_does_not_change_the_tables(tmp_path, encoding):
    lines = "20250101_A.ZIP \r\n\r\nprescription\\20250202_b.zip\r\n"
    files = build_archives(release=RELEASE_FILES) | {"files_deleted.txt": lines.encode(encoding)}
    assert get_label_versions(extract_rows(tmp_path, files)) == {"c": 1}


def test_deleted_corrupt_file_has_skip_reason_deleted(tmp_path):
    files = build_archives(release=ZIP_A1 | dict.fromkeys(ZIP_B1, b"cut"), update=build_update({}, ZIP_B1))
    assert get_column_values(extract_rows(tmp_path, files)["skipped"], "reason") == ["deleted"]


def test_corrupt_deletion_list_raises_input_error(tmp_path):
    corrupt_zip = build_zip(build_update({}, ZIP_B1), zipfile.ZIP_STORED).replace(b"20250202", b"20250203")
    with pytest.raises(InputError, match=r"update\.zip/files_deleted\.txt cannot be read \(corrupt zip\)"):
        extract_rows(tmp_path, build_archives(release=RELEASE_FILES) | {"update.zip": corrupt_zip})


def test_real_update_applies_its_deletions_and_additions(shared_directory, tmp_path):
    names = (shared_directory / "label-zips/files_deleted.txt").read_text().split()
    older_zips = {
        name: build_zip({"old.xml": build_label(set_id=name[-40:-4], version=99)}) for name in names
    }
    release = write_files(tmp_path / "in", build_archives(release=older_zips))
    result = extract_labels([shared_directory / "label-zips", release], tmp_path / "both", 1)
    extract_labels([shared_directory / "label-zips"], tmp_path / "alone", 1)
    assert result.skipped["deleted"] == len(names) == 52
    assert get_table_contents(read_rows(tmp_path / "both")) == get_table_contents(
        read_rows(tmp_path / "alone")
    )
