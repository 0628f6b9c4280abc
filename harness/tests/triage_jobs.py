"""What the tests of triage share."""

import re
import subprocess
import sysconfig
from pathlib import Path


def build_cell_counts(folder):
    source = Path(__file__).with_name("samples") / "cell_counts.c"
    folder.mkdir(exist_ok=True)
    include = sysconfig.get_path("include")
    subprocess.run(["gcc", "-shared", "-fPIC", "-I", include, source, "-o", folder / "cell_counts.so"], check=True)


def rows_of(result, code):
    """A row with no label goes on from the last."""
    assert result.code == code, result.out + result.err
    rows, label = {}, None
    for line in result.out.splitlines():
        first, *rest = re.split(r"  +", line, maxsplit=1)
        label = first or label
        rows[label] = "\n".join([*rows.get(label, "").splitlines(), *rest])
    return rows
