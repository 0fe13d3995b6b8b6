"""A stored run repeats with the reading that it had, where today's reads more or otherwise.

Commit ffc16b5 wrote `runs/version-1`, and commit 41c4fef wrote the other runs.
"""

import shutil

import pandas as pd
import pytest

import audit
from tests.support import DATA, available

EARLIER = DATA / "read-earlier"


@pytest.mark.parametrize("name", sorted(path.name for path in (EARLIER / "runs").iterdir()))
def test_it_gives_the_same_figures(tmp_path, monkeypatch, name):
    available("r50k_base")
    monkeypatch.chdir(shutil.copytree(EARLIER, tmp_path / "copy"))
    # Kept in this repository, the file would stop `tokaudit count .`.
    (tmp_path / "copy/repository/old.js").write_bytes("// żółć\n".encode("cp1250"))
    now = audit.run(config=f"runs/{name}/run.json", jobs=1)
    assert now.run["repeats"]["text_matches"]
    then = pd.read_csv(f"runs/{name}/fertility.csv")
    table = now.tables["fertility"]
    assert table.language.tolist() == then.language.tolist()
    for column in ("segments", "tokens", "premium"):
        assert table[column].astype(float).tolist() == pytest.approx(
            then[column].tolist(), rel=1e-4, nan_ok=True
        )


def test_a_new_audit_gives_the_unrelated_texts_no_premium():
    result = audit.run(available("r50k_base"), EARLIER / "unrelated", ["fertility"], jobs=1)
    assert result.tables["fertility"].premium.isna().all()
