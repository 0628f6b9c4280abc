import re
from pathlib import Path

import torch

DOCS = Path(__file__).parents[3] / "docs"


def test_the_example_runs():
    (example,) = re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL)
    names = {}
    exec(example, names)
    assert names["y"].dtype == torch.bfloat16


def test_every_public_op_is_in_the_manual():
    public = [name for name in torch._C._dispatch_get_all_op_names() if re.match("recrash::[a-z]", name)]
    manual = (DOCS / "ops.md").read_text()
    assert len(public) > 8
    assert [name for name in public if f"`{name.removeprefix('recrash::')}" not in manual] == []
