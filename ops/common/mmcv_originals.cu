// The originals that hold mmcv's kernels, compiled together: each would spend most of its time on the same headers.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "ops/attention/original.cu"
#include "ops/attention/original_drifting.cu"
#include "ops/deform_conv/original.cu"
#include "ops/nms/original.cu"
#include "ops/sparse/original_spconv1_kernels.cu"
#include "ops/voxels/original.cu"
// NOLINTEND(bugprone-suspicious-include)
