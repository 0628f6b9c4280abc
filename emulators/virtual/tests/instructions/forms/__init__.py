"""Each module's forms() yields instruction forms, with models that follow NVIDIA's PTX ISA."""

from . import (
    approximations,
    atomics,
    barriers,
    bit_fields,
    calls,
    comparisons,
    control_flow,
    conversions,
    floats,
    integers,
    loads_and_stores,
    matrices,
    operands,
    state_spaces,
    warps,
)

MODULES = [
    integers,
    bit_fields,
    floats,
    approximations,
    comparisons,
    conversions,
    operands,
    loads_and_stores,
    state_spaces,
    atomics,
    warps,
    barriers,
    matrices,
    control_flow,
    calls,
]
FORMS = [form for module in MODULES for form in module.forms()]
