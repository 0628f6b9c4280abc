"""Finds the driver."""

import functools

import pytest
from driver import Driver, DriverError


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
