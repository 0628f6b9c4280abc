import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT

BLOCK = re.compile(r"(?:`([\w.]+)`\n\n)?```(\w+)\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize(("page", "least_commands"), [("tutorial.md", 10), ("triage.md", 4)])
def test_every_command_does_what_the_page_says(build, tmp_path, page, least_commands):
    if page == "triage.md":
        pytest.importorskip("torchvision")
    environment = os.environ | {"PATH": f"{build / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}"}
    commands = 0
    for file, language, text in BLOCK.findall((ROOT / "docs" / page).read_text()):
        if language != "console":
            (tmp_path / file).write_text(text)
            continue
        for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
            command, *shown = step.splitlines()
            script = f"ulimit -c 0; {command}\nexit $?"
            done = subprocess.run(["bash", "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
            wanted = {"dies": [139], "fails": [1, 8], "fails or dies": [1, 139]}.get(command.partition("# ")[2], [0])
            assert done.returncode in wanted, f"{command}\n{done.stdout}{done.stderr}"
            for line in shown:
                pattern = ".*".join(re.escape(part) for part in " ".join(line.split()).split("..."))
                assert re.search(pattern, re.sub(" +", " ", done.stdout)), f"{line}\n{done.stdout}"
            commands += 1
    assert commands >= least_commands
