// The originals that hold mmcv's kernels, compiled together: each would spend most of its time on the same headers.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "ops/attention/original.cu"
#include "ops/deform_conv/original.cu"
#include "ops/sparse/original_spconv1_kernels.cu"
// NOLINTEND(bugprone-suspicious-include)
