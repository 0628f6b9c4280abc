#include "emulators/virtual/runtime/blas_call.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>

#include "emulators/virtual/library_work.hpp"
#include "emulators/virtual/runtime/driver.hpp"

namespace recrash::vgpu {
namespace {

constexpr int kLastOperation = 2;  // CUBLAS_OP_C, which for real numbers is CUBLAS_OP_T

struct BlasRule {
  const char* parameter;
  bool holds;
};

// Like cuBLAS, this names the first bad parameter on standard error.
bool all_hold(const char* call, std::initializer_list<BlasRule> rules) {
  const BlasRule* broken = std::ranges::find(rules, false, &BlasRule::holds);
  if (broken != rules.end()) std::fprintf(stderr, "%s: parameter %s has an illegal value\n", call, broken->parameter);
  return broken == rules.end();
}

bool is_operation(int value) { return value >= 0 && value <= kLastOperation; }

bool is_supported(BlasType type) {
  return type == BlasType::kFloat || type == BlasType::kDouble || type == BlasType::kHalf ||
         type == BlasType::kBfloat16;
}

// Whether cuBLAS has a kernel for these types.
bool types_combine(BlasType operands, BlasType result, BlasType scalars) {
  if (scalars != BlasType::kFloat) return operands == scalars && result == scalars;
  return operands != BlasType::kDouble && (result == operands || result == BlasType::kFloat);
}

// Finds one call's operands in the host's view. After a fault, it looks no further.
class OperandFinder {
 public:
  OperandFinder(const char* call, const BlasHandle& handle) : call_(call), handle_(handle) {}

  BlasProduct scaled_product(const BlasScalars& scalars) {
    BlasProduct product;
    product.alpha = scalar(scalars.alpha, *scalars.type, "alpha");
    product.beta = scalar(scalars.beta, *scalars.type, "beta");
    return product;
  }

  // One matrix of a batch.
  BlasOperand member(BlasOperand operand, int index, bool pointer_array, const char* name) {
    const auto* start = static_cast<const char*>(operand.address);
    if (!pointer_array) {
      operand.address = start + static_cast<std::uint64_t>(operand.stride) * index * size_of(operand.type);
      return operand;
    }
    const void* pointer = view(start + index * sizeof(void*), {1, 1, 0, 0}, sizeof(void*), false, name);
    operand.address = pointer == nullptr ? nullptr : *static_cast<const void* const*>(pointer);
    return operand;
  }

  // `rows` and `columns` are those after any transposition.
  BlasMatrix matrix(BlasOperand operand, bool transposed, int rows, int columns, bool write, const char* name) {
    const std::int64_t row_step = transposed ? operand.leading : 1, column_step = transposed ? 1 : operand.leading;
    return {view(operand.address, {rows, columns, row_step, column_step}, size_of(operand.type), write, name),
            operand.type, row_step, column_step};
  }

  // With a negative increment, a vector starts at its last address.
  BlasMatrix vector(BlasOperand operand, int length, bool write, const char* name) {
    const std::int64_t step = std::abs(std::int64_t{operand.leading});
    auto* start = static_cast<char*>(view(operand.address, {length, 1, step, 0}, size_of(operand.type), write, name));
    if (start != nullptr && operand.leading < 0) start += (length - 1) * step * size_of(operand.type);
    return {start, operand.type, operand.leading, 0};
  }

  // The result must have been found last. Returns false after a fault.
  bool compute(const BlasProduct& product) {
    if (faulted_) return false;
    compute_product(product);
    if (product.beta != 0) operands_.emplace_back(operands_.back()).use = LibraryOperand::kComputesFrom;
    recrash_library_call(call_, operands_.data(), operands_.size());
    operands_.clear();
    shapes_.clear();
    return true;
  }

 private:
  using Shape = std::array<std::int64_t, 4>;  // two sizes, and their strides

  double scalar(const void* address, BlasType type, const char* name) {
    if (handle_.pointer_mode != 0) address = view(address, {1, 1, 0, 0}, size_of(type), false, name);
    return address == nullptr ? 0 : read_blas_scalar(address, type);
  }

  void* view(const void* address, const Shape& shape, std::size_t size, bool write, const char* name) {
    if (faulted_) return nullptr;
    constexpr std::int64_t kBeyondAnyBuffer = std::int64_t{1} << 56;  // The size in bytes must not wrap.
    const std::int64_t elements = (shape[0] - 1) * shape[2] + (shape[1] - 1) * shape[3] + 1;
    void* found = recrash_checked_view(address, std::min(elements, kBeyondAnyBuffer) * size, write, call_, name);
    faulted_ = found == nullptr;
    const Shape& kept = shapes_.emplace_back(shape);
    operands_.emplace_back(write ? LibraryOperand::kWrites : LibraryOperand::kComputesFrom, name, address, size, 2,
                           kept.data(), &kept[2], CudaDriver::current_gpu(), handle_.stream);
    return found;
  }

  const char* call_;
  const BlasHandle& handle_;
  bool faulted_ = false;
  std::vector<LibraryOperand> operands_;
  std::deque<Shape> shapes_;
};

}  // namespace

// A fault is a kernel's: the call succeeds, and a later one reports it.
BlasStatus run_gemm(const GemmCall& call) {
  if (call.handle == nullptr) return BlasStatus::kNotInitialized;
  const bool transpose_a = call.transpose_a != 0, transpose_b = call.transpose_b != 0;
  if (!all_hold(call.name, {{"transa", is_operation(call.transpose_a)},
                            {"transb", is_operation(call.transpose_b)},
                            {"m", call.m >= 0},
                            {"n", call.n >= 0},
                            {"k", call.k >= 0},
                            {"lda", call.a.leading >= std::max(1, transpose_a ? call.k : call.m)},
                            {"ldb", call.b.leading >= std::max(1, transpose_b ? call.n : call.k)},
                            {"ldc", call.c.leading >= std::max(1, call.m)},
                            {"batchCount", call.batch >= 0}})) {
    return BlasStatus::kInvalidValue;
  }
  if (!call.scalars.type || !is_supported(call.a.type) || !is_supported(call.b.type) || !is_supported(call.c.type)) {
    return refuse_blas(std::string(call.name) + " on integer, 8-bit or complex numbers");
  }
  if (call.a.type != call.b.type || !types_combine(call.a.type, call.c.type, *call.scalars.type)) {
    return BlasStatus::kNotSupported;
  }
  if (call.m == 0 || call.n == 0 || call.batch == 0) return BlasStatus::kSuccess;
  if (!all_hold(call.name, {{"alpha", call.scalars.alpha != nullptr}, {"beta", call.scalars.beta != nullptr}})) {
    return BlasStatus::kInvalidValue;
  }
  if (recrash_begin_library_work() != 0) return BlasStatus::kExecutionFailed;

  OperandFinder finder(call.name, *call.handle);
  BlasProduct product = finder.scaled_product(call.scalars);
  product.m = call.m;
  product.n = call.n;
  product.k = product.alpha == 0 ? 0 : call.k;
  for (int index = 0; index < call.batch; ++index) {
    const auto member = [&](BlasOperand operand, const char* array) {
      return finder.member(operand, index, call.pointer_arrays, array);
    };
    if (product.k > 0) {
      product.a = finder.matrix(member(call.a, "Aarray"), transpose_a, call.m, call.k, false, "A");
      product.b = finder.matrix(member(call.b, "Barray"), transpose_b, call.k, call.n, false, "B");
    }
    product.c = finder.matrix(member(call.c, "Carray"), false, call.m, call.n, true, "C");
    if (!finder.compute(product)) break;
  }
  return BlasStatus::kSuccess;
}

BlasStatus run_gemv(const GemvCall& call) {
  if (call.handle == nullptr) return BlasStatus::kNotInitialized;
  if (!all_hold(call.name, {{"trans", is_operation(call.transpose)},
                            {"m", call.m >= 0},
                            {"n", call.n >= 0},
                            {"lda", call.a.leading >= std::max(1, call.m)},
                            {"incx", call.x.leading != 0},
                            {"incy", call.y.leading != 0}})) {
    return BlasStatus::kInvalidValue;
  }
  if (call.m == 0 || call.n == 0) return BlasStatus::kSuccess;
  if (!all_hold(call.name, {{"alpha", call.scalars.alpha != nullptr}, {"beta", call.scalars.beta != nullptr}})) {
    return BlasStatus::kInvalidValue;
  }
  if (recrash_begin_library_work() != 0) return BlasStatus::kExecutionFailed;

  const bool transposed = call.transpose != 0;
  const int rows = transposed ? call.n : call.m, columns = transposed ? call.m : call.n;
  OperandFinder finder(call.name, *call.handle);
  BlasProduct product = finder.scaled_product(call.scalars);
  product.m = rows;
  product.n = 1;
  if (product.alpha != 0) {
    product.k = columns;
    product.a = finder.matrix(call.a, transposed, rows, columns, false, "A");
    product.b = finder.vector(call.x, columns, false, "x");
  }
  product.c = finder.vector(call.y, rows, true, "y");
  finder.compute(product);
  return BlasStatus::kSuccess;
}

BlasStatus refuse_blas(const std::string& what) {
  const std::string message = "The virtual GPU cannot run " + what +
                              ". Of cuBLAS it has gemm and gemv on real floating-point numbers. Use one of those, "
                              "PyTorch's own op, or a real GPU.";
  recrash_refuse(message.c_str());
  return BlasStatus::kNotSupported;
}

}  // namespace recrash::vgpu
