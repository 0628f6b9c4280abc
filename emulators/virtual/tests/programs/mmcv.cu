// Three kernels from mmcv's package, launched as mmcv launches them.
#include "cases.cuh"
#include "chamfer_distance_cuda_kernel.cuh"
#include "furthest_point_sample_cuda_kernel.cuh"
#include "min_area_polygons_cuda.cuh"

void sample_furthest() {
  int* const chosen = zeros<int>(3);
  furthest_point_sampling_forward_cuda_kernel<4><<<1, 4>>>(
      1, 4, 3, on_device<float>({0, 0, 0, 1, 0, 0, 3, 0, 0, 10, 0, 0}), on_device(std::vector<float>(4, 1e10)), chosen);
  for (const int index : on_host(chosen, 3)) std::printf("%d ", index);
}

void chamfer(int points) {
  chamfer_distance_forward_cuda_kernel<<<GET_BLOCKS(1), THREADS_PER_BLOCK>>>(1, 1, zeros(2), points, zeros(2 * points),
                                                                             zeros(1), zeros<int>(1));
}

void enclose(const std::vector<float>& points) {
  min_area_polygons_cuda_kernel<<<GET_BLOCKS(1), THREADS_PER_BLOCK>>>(1, on_device(points), zeros(8));
}

int main(int /*count*/, char** words) {
  const Cases cases{
      {"furthest", sample_furthest},
      {"chamfer", [] { chamfer(1); }},
      {"chamfer_right", [] { chamfer(4); }},
      {"polygon",
       [] {
         enclose({0.010350175201892853, 1023.35693359375, 0.010242392309010029, 0.010258861817419529,
                  0.010291251353919506, 0.01024392619729042, 1023.9620971679688, 0.010249298997223377,
                  1023.958740234375, 0.7155046463012695, 1024, 1024, 1024, 1024, 0.07602518051862717, 1024,
                  1021.0997924804688, 666.68896484375});
       }},
      {"polygon_right", [] { enclose({0, 0, 4, 0, 8, 1, 9, 5, 7, 9, 3, 9, 0, 6, 4, 4, 5, 5}); }},
  };
  return run_case(cases, words[1]);
}
