// A reconstruction of mmcv's rotated NMS with labels, as it was before mmcv#1891. There is no fixed op.
#pragma once

#include <ATen/core/Tensor.h>

namespace recrash::original {

// `checked` has the shared array report its own overrun, which guard pages cannot see on a GPU.
at::Tensor mmcv_nms_rotated(const at::Tensor& dets, const at::Tensor& scores, const at::Tensor& labels,
                            double iou_threshold, bool checked);

}  // namespace recrash::original
