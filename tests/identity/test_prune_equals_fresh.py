"""After any change to the inputs, `extract --prune` produces the same rows as a fresh run."""

import itertools
import os
import random
import shutil

import numpy as np
import pytest
import soundfile
from factories import get_outcome_counts, read_rows, write_table, write_text

import mmengine_music as mm

GENRES, FILE_STEMS = ["pop", "kpop", "rock", ""], ["a", "b", "c", "aa", "d"]


class RandomCollection:
    """A directory, a directory of symlinks and three tables, mutated at random. Each write has unique content."""

    def __init__(self, root, seed):
        self.root, self.random, self.counter = root, random.Random(seed), itertools.count(1)
        self.directory, self.link_directory = root / "music", root / "links"
        self.table_paths = {table_type: root / f"{table_type}.csv" for table_type in ("named", "numbered", "paths")}
        self.rows_by_table = {table_type: [] for table_type in self.table_paths}
        for directory in self.directory, self.link_directory, root / "targets":
            directory.mkdir()
        for apply_change in [self.add_file] * 8 + [self.add_link] * 3 + [self.add_row] * 12:
            apply_change()

    def write_file(self, path):
        serial_number = next(self.counter)
        path.parent.mkdir(exist_ok=True)
        if path.suffix == ".wav":
            soundfile.write(path, np.random.default_rng(serial_number).integers(-3000, 3000, 11025, np.int16), 11025)
        else:
            write_text(path, f"song number {serial_number:04}")
        os.utime(path, (serial_number, serial_number))
        return path

    def choose_path(self, parent, suffix):
        path = parent / self.random.choice(GENRES) / f"{self.random.choice(FILE_STEMS)}{suffix}"
        path.parent.mkdir(exist_ok=True)
        return path

    def choose_file(self, parent=None):
        paths = sorted(
            (parent or self.random.choice([self.directory, self.directory, self.link_directory])).rglob("*.*")
        )
        return self.random.choice(paths) if paths else self.add_file()

    def add_file(self):
        return self.write_file(self.choose_path(self.directory, self.random.choice([".wav", ".txt"])))

    def add_link(self):
        (link := self.choose_path(self.link_directory, ".wav")).unlink(missing_ok=True)
        link.symlink_to(self.write_file(self.root / "targets" / f"{next(self.counter)}.wav"))

    def edit_file(self):
        self.write_file(self.choose_file())

    def delete_file(self):
        self.choose_file().unlink()

    def move_file(self):
        path = self.choose_file()
        path.replace(self.choose_path(self.link_directory if path.is_symlink() else self.directory, path.suffix))

    def swap_files(self):
        first_path, second_path = self.choose_file(self.directory), self.choose_file(self.directory)
        if first_path != second_path and first_path.suffix == second_path.suffix:
            temporary_path = first_path.rename(self.root / "temporary")
            second_path.rename(first_path)
            temporary_path.rename(second_path)

    def rename_genre(self):
        parent = self.random.choice([self.directory, self.link_directory])
        old_path, new_path = (parent / name for name in self.random.sample(GENRES[:3], 2))
        if old_path.exists() and not new_path.exists():
            old_path.rename(new_path)

    def create_row(self, table_type):
        serial_number = next(self.counter)
        common_cells = [
            self.random.choice(GENRES),
            self.random.choice(["train", "test"]),
            self.random.choice(["", "200"]),
        ]
        if table_type == "paths":
            path = self.choose_file(self.directory).with_suffix(".wav").relative_to(self.root)
            return [path.as_posix(), self.random.choice(["", f"words of {serial_number}"]), *common_cells]
        lyrics = self.random.choice([f"row number {serial_number}"] * 4 + ["the same words"])
        return [f"id{self.random.randrange(9)}" if table_type == "named" else "", lyrics, *common_cells]

    def choose_row_index(self):
        table_type = self.random.choice(list(self.rows_by_table))
        return (
            table_type,
            self.rows_by_table[table_type],
            self.random.randrange(len(self.rows_by_table[table_type]) + 1),
        )

    def add_row(self):
        table_type, table_rows, index = self.choose_row_index()
        table_rows.insert(index, self.create_row(table_type))

    def delete_row(self):
        _, table_rows, index = self.choose_row_index()
        del table_rows[index : index + 1]

    def edit_cell(self):
        table_type, table_rows, index = self.choose_row_index()
        for row in table_rows[index : index + 1]:
            column_index = self.random.randrange(5)
            row[column_index] = self.create_row(table_type)[column_index]

    def shuffle_rows(self):
        self.random.shuffle(self.choose_row_index()[1])

    def add_unreadable_row(self):
        # Skip the "numbered" table, where an unreadable row exempts the stored row at the same index from pruning.
        table_rows = self.rows_by_table[self.random.choice(["named", "paths"])]
        table_rows.insert(
            self.random.randrange(len(table_rows) + 1),
            [f"bad{next(self.counter)}", "words", "", "test", "", "extra cell"],
        )

    def apply_random_changes(self):
        method_names = "add_file add_link edit_file delete_file move_file move_file swap_files rename_genre add_row"
        method_names += " delete_row edit_cell shuffle_rows add_unreadable_row"
        for method_name in self.random.choices(method_names.split(), k=self.random.randint(1, 4)):
            getattr(self, method_name)()

    def write_inputs(self):
        for table_type, path in self.table_paths.items():
            key_column = "path" if table_type == "paths" else "id"
            write_table(path, [[key_column, "lyrics", "genre", "split", "duration"], *self.rows_by_table[table_type]])
        return [self.directory, self.link_directory, *self.table_paths.values()]


def extract_collection(collection, store, **options):
    return mm.extract(collection.write_inputs(), store, features="rh+textstat", threads=1, **options)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 16))))
def test_prune_equals_a_fresh_run(tmp_path, store, seed):
    collection = RandomCollection(tmp_path, seed)
    extract_collection(collection, store)
    for _ in range(6):
        collection.apply_random_changes()
        if collection.random.random() < 0.3:
            extract_collection(collection, store)
            assert not get_outcome_counts(extract_collection(collection, store)).keys() & {"added", "updated", "moved"}
            continue
        pruned_summary = extract_collection(collection, store, prune=True, force=True)
        fresh_summary = extract_collection(collection, tmp_path / "fresh")
        assert read_rows(store) == read_rows(tmp_path / "fresh")
        assert [failure.reason for failure in pruned_summary.failures] == [
            failure.reason for failure in fresh_summary.failures
        ]
        assert not get_outcome_counts(extract_collection(collection, store)).keys() & {
            "added",
            "updated",
            "moved",
            "gone",
        }
        shutil.rmtree(tmp_path / "fresh")


def test_a_renamed_directory_of_symlinks_gets_new_ids(tmp_path, store):
    (tmp_path / "links/pop").mkdir(parents=True)
    (tmp_path / "links/pop/a.txt").symlink_to(write_text(tmp_path / "targets/a.txt"))
    mm.extract(tmp_path / "links", store)
    (tmp_path / "links/pop").rename(tmp_path / "links/kpop")
    mm.extract(tmp_path / "links", store)
    assert (mm.open_store(store).ids, mm.open_store(store).labels) == (["kpop/a.txt"], ["kpop"])


def test_an_unreadable_row_exempts_only_itself_from_pruning(tmp_path, store):
    table_rows = [["id", "lyrics"], *([f"k{index}", f"song {index}"] for index in range(6))]
    mm.extract(write_table(tmp_path / "a.csv", table_rows), store)
    table_rows[2].append("extra cell")
    summary = mm.extract(write_table(tmp_path / "a.csv", table_rows[:-1]), store, prune=True)
    assert (summary.pruned, summary.failed, mm.open_store(store).ids) == (1, 1, ["k0", "k1", "k2", "k3", "k4"])
