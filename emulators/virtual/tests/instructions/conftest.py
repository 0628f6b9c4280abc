"""Finds the driver. The rules for a missing GPU, and for a run in which nothing ran, are the harness's."""

import functools
import runpy
from pathlib import Path

import pytest
from driver import Driver, DriverError

harness = runpy.run_path(str(Path(__file__).parents[4] / "harness" / "conftest.py"))
without_gpu = harness["without_gpu"]
pytest_sessionfinish = harness["pytest_sessionfinish"]


@functools.cache
def driver_or_reason():
    try:
        driver = Driver()
    except (OSError, DriverError) as error:
        return f"there is no usable CUDA driver: {error}"
    return driver if driver.capability >= 80 else f"the GPU is sm_{driver.capability}, and these kernels need sm_80"


@pytest.fixture
def driver(without_gpu):
    found = driver_or_reason()
    return without_gpu(found) if isinstance(found, str) else found
