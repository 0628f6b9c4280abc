"""Each instruction form against its model, on the virtual GPU or a real one: whichever libcuda.so.1 is found."""

import collections
import os
import shutil
import subprocess

import pytest
from driver import DriverError
from forms import FORMS
from kernel import PTX_VERSIONS, module
from trials import disagreements

MOST_SHOWN = 6


@pytest.mark.gpu
@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.name)
def test_form_agrees_with_its_model(driver, form):
    try:
        wrong = disagreements(driver, form)
    except DriverError as error:
        driver.recover()
        if error.call == "cuModuleLoadData" and driver.capability < form.target:
            pytest.skip(f"it needs sm_{form.target}, and the GPU is sm_{driver.capability}")
        wrong = [str(error)]
    if wrong:
        code = [line.strip() for line in form.code.splitlines() if line.strip()]
        pytest.fail("\n".join([f"{form.name}: {len(wrong)} wrong", *wrong[:MOST_SHOWN], "", *code]), pytrace=False)


@pytest.mark.parametrize("target", PTX_VERSIONS)
def test_forms_are_real_ptx(target, tmp_path):
    ptxas = shutil.which("ptxas", path=f"{os.environ.get('CUDA_HOME', '')}/bin") or shutil.which("ptxas")
    if not ptxas:
        pytest.skip("ptxas is neither in $CUDA_HOME/bin nor on PATH")
    source = tmp_path / "forms.ptx"
    source.write_text(module([form for form in FORMS if form.target == target]))
    # For a virtual architecture ptxas checks syntax, types and targets, but makes no code, which is what takes long.
    done = subprocess.run([ptxas, f"-arch=compute_{target}", source], capture_output=True, text=True, cwd=tmp_path)
    if "Unsupported .version" in done.stderr:
        pytest.skip(f"{ptxas} is older than PTX {PTX_VERSIONS[target]}")
    assert done.returncode == 0, done.stderr


def test_names_are_unique():
    """A name is also its form's seed."""
    assert [name for name, count in collections.Counter(form.name for form in FORMS).items() if count > 1] == []
