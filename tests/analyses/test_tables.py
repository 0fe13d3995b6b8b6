from audit.analyses.tables import table_of
from audit.report import csvs


def test_counts_stay_whole_and_flags_stay_flags_where_some_are_missing():
    rows = [{"tokens": 2**53 + 1, "lossy": True, "share": 1.0, "other": 0}, {"share": 0.5}]
    table = table_of(rows, "share tokens lossy absent")
    assert csvs.encode(table) == b"share,tokens,lossy,absent\n1.0,9007199254740993,True,\n0.5,,,\n"
    assert table.dtypes.astype(str).tolist() == ["float64", "Int64", "boolean", "float64"]
