"""The file that was published before becomes the next draft, unless somebody could notice."""

import os
import random

import pytest

from recallwatch.store.spare import copy_over_spare, keep_as_spare

OLD = random.Random(0).randbytes(700_000)


@pytest.fixture
def files(tmp_path):
    store, spare, draft = (tmp_path / name for name in ("store", "spare", "draft"))
    store.write_bytes(OLD)
    return store, spare, draft


def publish(store, spare, content):
    keep_as_spare(store, spare)
    store.with_suffix(".new").write_bytes(content)
    store.with_suffix(".new").replace(store)


@pytest.mark.parametrize(
    "new", [OLD[:300_000] + b"x" + OLD[300_001:], OLD + OLD, OLD[:200_001], OLD[::-1], b""], ids=len
)
def test_the_copy_is_exact_whatever_the_spare_holds(files, new):
    store, spare, draft = files
    publish(store, spare, new)
    reusable = spare.exists() and spare.stat().st_ino
    copy_over_spare(store, spare, draft)
    assert draft.read_bytes() == new and not spare.exists()
    assert not reusable or draft.stat().st_ino == reusable


def test_a_backup_that_is_still_reading_the_old_file_gets_all_of_it(files):
    store, spare, draft = files
    with store.open("rb") as backup:
        publish(store, spare, OLD[::-1])
        copy_over_spare(store, spare, draft)
        assert backup.read() == OLD and draft.read_bytes() == OLD[::-1]


def test_a_backup_that_is_a_link_stays_as_it_was(files, tmp_path):
    store, spare, draft = files
    os.link(store, tmp_path / "backup")
    publish(store, spare, OLD[::-1])
    copy_over_spare(store, spare, draft)
    assert (tmp_path / "backup").read_bytes() == OLD


def test_a_kill_before_publishing_leaves_the_store_itself_out_of_reach(files):
    store, spare, draft = files
    keep_as_spare(store, spare)
    copy_over_spare(store, spare, draft)
    assert not draft.samefile(store)
