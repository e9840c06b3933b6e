"""Merging of Valgrind's XML."""

import gzip
import random

import pytest

from cli.support import FAILED, PROBLEMS, refusal, report, vgsafe
from cli.synthetic import (
    LIBC, MPI, bad_write, document, error, frame, leak, stack, tags, write_ranks,
)

MAIN = frame("main", 30)
BUG = bad_write(frame("fill", 12), MAIN)


def problems(folder, *ranks):
    return report(write_ranks(folder, *ranks), status=PROBLEMS)["problems"]


def test_one_problem_names_its_ranks_and_adds_up_their_counts(tmp_path):
    counts = f"<errorcounts><pair>{tags(count=5, unique='0x0')}</pair></errorcounts>"
    ranks = [[BUG, counts, counts] if rank in (0, 1, 2, 3, 7) else [] for rank in range(9)]
    (problem,) = problems(tmp_path, *ranks)
    assert (problem["ranks"], problem["count"], problem["line"]) == ("0-3,7", 25, 12)
    assert "[ranks 0-3,7, 25 times]" in vgsafe("report", tmp_path, status=PROBLEMS).stdout


@pytest.mark.parametrize("seed", range(3))
def test_any_set_of_ranks_comes_back(tmp_path, seed):
    chosen = set(random.Random(seed).sample(range(300), 200))
    (problem,) = problems(tmp_path, *([BUG] if rank in chosen else [] for rank in range(300)))
    spans = [[int(end) for end in span.split("-")] for span in problem["ranks"].split(",")]
    assert [rank for span in spans for rank in range(span[0], span[-1] + 1)] == sorted(chosen)
    assert all(later[0] > earlier[-1] + 1 for earlier, later in zip(spans, spans[1:]))


def test_the_users_frame_comes_first_and_the_library_path_does_not_matter(tmp_path):
    def through(transport):
        return error(
            "InvalidRead", "Invalid read of size 8", frame("memcpy", 5, file="m.S", obj=LIBC),
            frame(transport, 9, file="btl.c", obj=MPI), frame("PMPI_Send", obj=MPI),
            frame("std::vector<int>::at", 3, folder="/usr/include/c++/12/bits"), frame("send", 8), MAIN,
        )

    (problem,) = problems(tmp_path, [through("tcp")], [through("vader")])
    assert (problem["function"], problem["ranks"]) == ("send", "0-1")
    assert vgsafe("report", tmp_path, status=PROBLEMS).stdout.splitlines()[1].startswith("   at send (")
    assert "btl.c:9" in vgsafe("report", "-v", tmp_path, status=PROBLEMS).stdout


def test_a_read_and_a_write_on_one_line_are_one_problem(tmp_path):
    read = error("InvalidRead", "Invalid read of size 4", frame("fill", 12), MAIN)
    (problem,) = problems(tmp_path, [read], [read, BUG])
    assert (problem["kind"], problem["count"]) == ("InvalidWrite", 3)


def test_other_lines_callers_and_kinds_are_other_problems(tmp_path):
    wrappers = [frame(f"alloc{depth}", depth) for depth in range(1, 7)]
    found = problems(tmp_path, [
        BUG, bad_write(frame("fill", 13), MAIN), bad_write(frame("fill", 12), frame("main", 31)),
        error("UninitCondition", "Conditional jump", frame("fill", 12), MAIN),
        leak(8, *wrappers, frame("a", 50)), leak(8, *wrappers, frame("b", 60)),
    ])
    assert len(found) == 6


def test_recursion_depth_and_load_address_do_not_matter(tmp_path):
    def rank(depth, base):
        return [leak(10, *[frame("walk", 5)] * depth, MAIN), bad_write(frame("f", ip=f"0x{base}123"))]

    assert [p["ranks"] for p in problems(tmp_path, rank(1, 4), rank(20, 7))] == ["0-1", "0-1"]


def test_worst_comes_first(tmp_path):
    found = problems(tmp_path, [
        leak(9000, frame("a", 1), kind="Leak_PossiblyLost"), leak(10, frame("b", 2)),
        leak(500, frame("c", 3)), error("UninitValue", "Use of uninitialised value", frame("d", 4)),
        error("InvalidRead", "Invalid read of size 1", frame("e", 5)), BUG,
    ])
    assert [problem["function"] for problem in found] == ["fill", "e", "d", "c", "b", "a"]
    assert found[3]["message"] == "Leak of 500 bytes in 1 block"


def test_a_long_report_says_what_it_left_out(tmp_path):
    write_ranks(tmp_path, [bad_write(frame("f", line)) for line in range(1, 26)])
    text = vgsafe("report", tmp_path, status=PROBLEMS).stdout
    assert "15 more problems" in text and "25 problems on 1 rank" in text
    assert vgsafe("report", "-v", tmp_path, status=PROBLEMS).stdout.count("Invalid write") == 25


def test_a_file_cut_anywhere_is_never_clean_and_keeps_its_whole_errors(tmp_path):
    text = document(BUG, bad_write(frame("later", 40)), rank=3)
    ends = [text.index("</error>") + 8, text.rindex("</error>") + 8]
    for length in [*range(0, len(text) - 2, 11), *ends]:
        (tmp_path / "rank3.xml").write_text(text[:length])
        found = report(tmp_path, status=FAILED)
        assert len(found["problems"]) == sum(length >= end for end in ends)
        assert [failure["ranks"] for failure in found["failures"]] == ["3"]


@pytest.mark.parametrize("damage", [BUG[:60], "<fra", "me></stack></error>", "\0" * 99 + "<a/>"])
def test_a_damaged_file_is_named_and_the_rest_of_it_is_read(tmp_path, damage):
    (tmp_path / "vg.xml").write_text(document(BUG, damage, BUG, bad_write(frame("later", 40))))
    found = report(tmp_path, status=FAILED)
    assert {problem["function"] for problem in found["problems"]} == {"fill", "later"}
    assert "damaged" in found["failures"][0]["message"]
    assert found["failures"][0]["see"].endswith("vg.xml")


def test_records_larger_than_the_buffer_and_across_its_ends(tmp_path):
    records = [bad_write(frame("f" * (line * 37 % 500), line)) for line in range(1, 1500)]
    assert len(problems(tmp_path, [*records, bad_write(frame("T" * 700_000, 1)), BUG])) == 1501


def test_more_distinct_stacks_than_are_kept_parsed(tmp_path):
    records = [bad_write(frame(f"f{n}" + "x" * 6000, n), more=stack(frame("g", n))) for n in range(1, 900)]
    found = problems(tmp_path, records, records, records)
    assert sorted(problem["line"] for problem in found) == list(range(1, 900))
    assert all(p["count"] == 3 and p["details"][0]["stack"][0]["line"] == p["line"] for p in found)


@pytest.mark.parametrize("resave", [
    lambda text: "\ufeff" + text,
    lambda text: text.replace("\n", "\r\n"),
    lambda text: text.replace("\n", ""),
    lambda text: "\n\n" + text + "\n\n",
    lambda text: text.replace('<?xml version="1.0"?>', ""),
    lambda text: text.replace("<error>", "<!-- seen -> fixed --><error>"),
], ids=["bom", "crlf", "one line", "blank lines", "no declaration", "comment"])
def test_a_file_that_was_saved_again_reads_the_same(tmp_path, resave):
    file = tmp_path / "vg.xml"
    file.write_text(document(BUG, leak(8, MAIN)))
    expected = report(file, status=PROBLEMS)
    file.write_bytes(resave(file.read_text()).encode())
    assert report(file, status=PROBLEMS) == expected


@pytest.mark.parametrize("names, key, expected", [
    (["vg.0.xml", "vg.1.xml"], "ranks", "0-1"),
    (["rank4.77.xml", "rank-6/vg.xml"], "ranks", "4,6"),
    (["a.1.xml", "a.2.xml"], "pids", "500-501"),
])
def test_files_without_a_rank_inside_are_named_by_path_or_pid(tmp_path, names, key, expected):
    for pid, name in enumerate(names, 500):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(document(BUG, pid=pid))
    (problem,) = report(*names, names[0], cwd=tmp_path, status=PROBLEMS)["problems"]
    assert (problem[key], problem["count"]) == (expected, 2)


def test_vgsafes_own_errors_go_by_their_names(tmp_path):
    def mpi_error(kind, line, origin):
        carrier = frame(f"vgsafe[{kind}]: plain words", obj="/opt/lib/libvgsafe-mpi.so")
        more = tags(auxwhat="Address 0x1 is inside a note on it") + stack(frame("start", origin))
        return error("ClientCheck", "Unaddressable byte(s)", carrier, frame("main", line), more=more)

    found = problems(tmp_path, [
        mpi_error("send-modified", 20, 5), mpi_error("send-modified", 20, 6),
        mpi_error("comm-leak", 90, 7),
    ])
    assert [(p["kind"], p["message"], p["line"]) for p in found] == [
        ("send-modified", "Plain words", 20), ("send-modified", "Plain words", 20),
        ("comm-leak", "Plain words", 7),
    ]
    assert "note on" not in vgsafe("report", "-v", tmp_path, status=PROBLEMS).stdout


@pytest.mark.parametrize("content, cause", [
    (b"==12== Memcheck, a memory error detector\n", "--xml=yes"),
    (gzip.compress(document().encode()), "uncompressed"),
    (document().encode("utf-16"), "UTF-8"),
    (b"<html></html>", "neither Valgrind XML nor"),
    (document().replace(">4<", ">3<").encode(), "protocol 3"),
], ids=["text log", "gzip", "utf-16", "other xml", "old protocol"])
def test_other_files_are_refused_by_name(tmp_path, content, cause):
    (tmp_path / "given.xml").write_bytes(content)
    line = refusal("report", tmp_path / "given.xml")
    assert cause in line and "given.xml" in line


def test_an_unreadable_file_in_a_folder_is_not_passed_over(tmp_path):
    write_ranks(tmp_path, [])
    (tmp_path / "vg.901.xml").write_bytes(b"\0" * 5000)
    assert "vg.901.xml" in refusal("report", tmp_path)


def test_missing_and_empty_folders_are_named(tmp_path):
    assert "nowhere: No such file" in refusal("report", tmp_path / "nowhere")
    assert "holds no run" in refusal("report", tmp_path)
    assert "vgsafe-results" in refusal("report", cwd=tmp_path)


def test_an_output_never_replaces_an_input(tmp_path):
    first, second = sorted(write_ranks(tmp_path, [BUG], [BUG]).iterdir())
    before = first.read_text()
    assert "would overwrite" in refusal("report", "--junit", first, second)
    assert first.read_text() == before
    assert "cannot write" in refusal("report", "--html", tmp_path / "no/page.html", second)
    assert "No space left" in refusal("report", "--json", "-", "--html", "/dev/full", second)
