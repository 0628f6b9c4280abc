// mmcv's kernels include a header of this name. The three in mmcv.cu need nothing from PyTorch, which is slow to
// compile.
#pragma once

#include "common_cuda_helper.hpp"
