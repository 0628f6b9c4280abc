// c10/cuda's headers include this one, and use only what cuda_runtime_api.h declares.
#pragma once

#include "cuda_runtime_api.h"
