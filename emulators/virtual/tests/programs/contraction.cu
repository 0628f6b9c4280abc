// Each result is 0 unless a product is fused, and then its sign says which one.
#include "cases.cuh"

__global__ void differences(float* out, float a, float b, float c, float d, float rounded) {
  out[0] = a * b - c * d;
  out[1] = rounded - a * c;
  const float kept = a * d;
  out[2] = kept - rounded;
  out[3] = kept - b * c;
  out[4] = __fmul_rn(b, d) - rounded;
  out[5] = kept;
}

int main() {
  constexpr float kFactor = 1 + 0x1p-12F;  // Its square needs 25 bits.
  float* const out = zeros(6);
  differences<<<1, 1>>>(out, kFactor, kFactor, kFactor, kFactor, kFactor * kFactor);
  for (const float value : on_host(out, 5)) std::printf("%g ", value * 0x1p24F);
}
