import bz2
import gzip
import lzma

import numpy as np
import pytest

import lookeverywhere as le

CLEAN = b"pt,eta\n1.5,-2\n2.5,0.25\n3,4e-1\n"
VALUES = [[1.5, -2], [2.5, 0.25], [3, 0.4]]


@pytest.fixture
def read(tmp_path):
    def read(content, *arguments, **options):
        (tmp_path / "a.csv").write_bytes(content)
        return le.read(tmp_path / "a.csv", *arguments, **options)

    return read


SAME_AS_CLEAN = {
    "byte-order mark": b"\xef\xbb\xbf" + CLEAN,
    "CRLF": CLEAN.replace(b"\n", b"\r\n"),
    "CR": CLEAN.replace(b"\n", b"\r"),
    "no last newline": CLEAN.strip(),
    "semicolons": CLEAN.replace(b",", b";"),
    "Excel's sep line": b"sep=;\n" + CLEAN.replace(b",", b";"),
    "tabs": CLEAN.replace(b",", b"\t"),
    "padding": CLEAN.replace(b",", b" ,  "),
    "aligned": b" pt     eta\n 1.5   -2 # leading\n 2.5 \t0.25 \n 3      4e-1\n",
    "quotes": b'"pt","eta"\n"1.5","-2"\n"2.5", "0.25"\n"3","4e-1"\n',
    "blank rows": b"\n" + CLEAN.replace(b"-2\n", b"-2\n\n,\n  \n") + b",\n",
    "comments": b"# run 7, all triggers\n" + CLEAN.replace(b"-2\n", b"-2\n#9,9\n"),
    "index": b",pt,eta\n0,1.5,-2\n1,2.5,0.25\n2,3,4e-1\n",
    "index saved twice": b",Unnamed: 0,pt,eta\n0,0,1.5,-2\n1,1,2.5,0.25\n2,2,3,4e-1\n",
    "trailing delimiter": CLEAN.replace(b"\n", b",\n"),
    "header in a comment": b"# " + CLEAN.replace(b",", b" "),
    "typographic signs": CLEAN.replace(b"-2", "\u22122".encode()).replace(b"\n3", b"\n+3"),
    "text": b'note,pt,eta\n"a, b",1.5,-2\n#c,7,7\ncaf\xc3\xa9,2.5,0.25\nNo. #3,3,4e-1\n',
    "gzip": gzip.compress(CLEAN),
    "bzip2": bz2.compress(CLEAN),
    "fast bzip2": bz2.compress(CLEAN, 1),
    "title": b"Dimuon events\n" + CLEAN,
    "title from a spreadsheet": b"Dimuon events,\n,\n" + CLEAN,
    "title as wide as the table": b"Dimuons, all runs\n\n" + CLEAN,
    "title above spaces": b"Events of run 7\n" + CLEAN.replace(b",", b" "),
    "export details": b"Exported:,2024-05-01 by hand\nVersion 2\n\n" + CLEAN,
    "group names": b"muon,muon\n" + CLEAN,
    "units": CLEAN.replace(b"eta\n", b"eta\nGeV,\n"),
    "units in brackets": CLEAN.replace(b"eta\n", b"eta\n[GeV/c],[1]\n"),
    "decimal commas": CLEAN.replace(b",", b";").replace(b".", b","),
    "decimal commas and tabs": CLEAN.replace(b",", b"\t").replace(b".", b","),
    "decimal commas in quotes": b'pt,eta\n"1,5",-2\n"2,5","0,25"\n3,"4e-1"\n',
    "Fortran exponents": CLEAN.replace(b"4e-1", b"4.0D-01"),
    "joined with cat": CLEAN.replace(b"-2\n", b"-2\npt,eta\n"),
    "Markdown fence": b"```csv\n" + CLEAN + b"```\n",
    "xz": lzma.compress(CLEAN),
}


@pytest.mark.parametrize("variant", SAME_AS_CLEAN)
def test_files_as_people_save_them(read, variant):
    found = read(SAME_AS_CLEAN[variant])
    assert list(found) == ["pt", "eta"]
    assert found.values.tolist() == VALUES


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"pt;eta\n1,500;2\n2,500;3\n", "'pt' holds '1,500'.*ambiguous.*row 0"),
        (b"pt;eta\n1,5;2.5\n2,5;3.5\n", "'pt' holds '1,5'.*decimal commas"),
        (b"pt;eta\n1,5;2.500\n2,5;3.500\n", "'eta' holds '2.500'.*ambiguous"),
        (CLEAN + b"1,(2.5)\n", "'eta' holds '.2.5.'.*ambiguous"),
        (b"1,5 2,5\n2,5 3,5\n", "decimal commas"),
        (b"score\n0,5\n0,25\n", "decimal commas"),
        (b"0,5\n0,05\n0,25\n", "decimal commas"),
        (b"Dimuon events\n1.5,2\n2.5,3\n", "line 1.*title"),
        (b"Dimuons, all runs\n" + CLEAN, "lines 1, 2 .*which is the header"),
        (CLEAN.replace(b"eta\n", b"eta\nfailed,failed\n"), "lines 1, 2 .*which is the header"),
        (CLEAN + b"m,phi\n5,6\n", "'pt' holds 'm'.*row 3"),
        ("d0 [\u00b5m],eta\n1,2\n".encode("cp1252"), r"not UTF-8.*d0 \[.xb5m.*CSV UTF-8"),
        (b"pt,kind\n1,caf\xe9\n", "not UTF-8.*1,caf"),
        (CLEAN + b"1,oops\n", "'eta' holds 'oops'.*row 3"),
        (CLEAN + b"#DIV/0!,1\n", "'pt' holds '#DIV/0!'.*row 3"),
        (CLEAN + b"1,2,3\n", "got 3: 1,2,3"),
        (CLEAN.decode().encode("utf-16"), "UTF-16"),
        (b'pt,note\n1,a\n2,"b\n3,c\n4,d\n', "close the quote in the line '2,\"b'"),
        (b"# nothing yet\n", "no events"),
    ],
)
def test_an_ambiguous_file_gets_a_message_that_names_the_cause(read, content, cause):
    with pytest.raises(le.InputError, match=rf"a\.csv.*{cause}"):
        read(content)


def test_a_first_row_of_numbers_is_an_event(read):
    assert read(b"1.5,s\n2.5,b\n").x0.tolist() == [1.5, 2.5]
    assert read(b"0,1\n1,0\n").values.tolist() == [[0, 1], [1, 0]]
    assert read(b"1.5\t2\t\n2.5\t3\t\n").values.tolist() == [[1.5, 2], [2.5, 3]]
    assert len(read(b"nan 1\n2 3\n")) == 2


def test_one_column_may_have_spaces_in_its_name(read):
    assert read(b"CNN score\n0.5\n  \n0.25\n").to_dict("list") == {"CNN score": [0.5, 0.25]}


def test_missing_cells_are_nan(read):
    found = read(b"pt,eta\n,1\nNA,2\n#N/A,3\n nan ,4\nNone,5\n6,6\n")
    np.testing.assert_array_equal(found.pt, [np.nan] * 5 + [6])


def test_a_column_may_turn_from_whole_to_fractional_late(read):
    assert read(b"x\n" + b"1\n" * 3_000_000 + b"0.5\n").x.sum() == 3_000_000.5


def test_a_bad_cell_in_an_unused_column_has_no_effect(read):
    assert read(CLEAN + b"1,oops\n", "pt").pt.tolist() == [1.5, 2.5, 3, 1]


def test_a_repeated_name_is_refused_only_when_used(read):
    assert read(b"a,a,b\n1,2,3\n").to_dict("list") == {"b": [3]}
    with pytest.raises(le.InputError, match="'a' appears more than once"):
        read(b"a,a,b\n1,2,3\n", "a")


@pytest.mark.parametrize(
    "content",
    [
        b'pt,n\n"1,234.5","1,200"\n2.5,3\n',
        b"pt;n\n1.234,5;1.200\n2,5;3\n",
        "pt;n\n1\u00a0234,5;1 200\n2,5;3\n".encode(),
        b"pt;n\n1'234.5;1'200\n2.5;3\n",
    ],
)
def test_thousands_marks_where_the_file_shows_what_they_are(read, content):
    assert read(content).values.tolist() == [[1234.5, 1200], [2.5, 3]]


def test_skipped_lines_and_decimal_commas_get_a_note(read):
    (note,) = read(b"Dimuons\n" + CLEAN.replace(b"eta\n", b"eta\nGeV,-\n")).attrs["notes"]
    assert "skipped line(s) 1, 3," in note
    assert "decimal mark" in read(b"pt;eta\n1,5;2\n").attrs["notes"][0]


def test_a_row_of_units_may_have_an_unusual_one(read):
    assert read(b"pt,eta,t\nGeV,-,ticks\n1,2,3\n").to_dict("records") == [
        {"pt": 1, "eta": 2, "t": 3}
    ]


def test_a_column_with_units_in_its_cells_gets_a_note(read):
    assert "left out pt (not numeric)" in read(b"pt,eta\n1 GeV,2\n3 GeV,4\n").attrs["notes"][0]


def test_another_encoding_far_down_is_named(read):
    with pytest.raises(le.InputError, match="not UTF-8"):
        read(b"pt,kind\n" + b"1,e\n" * 20_000 + b"2,\xb5\n", "pt", where="kind != 'e'")
