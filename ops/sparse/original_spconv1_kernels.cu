// Upstream's source files, from the installed package. They cannot share a file with their caller,
// because their definitions lack the default arguments that it relies on.
// NOLINTBEGIN(bugprone-suspicious-include)
#include <pytorch/cuda/sparse_indice.cu>
// The caller names the CPU functors too, though it never reaches them.
#include <pytorch/cpu/sparse_indice.cpp>
// NOLINTEND(bugprone-suspicious-include)
