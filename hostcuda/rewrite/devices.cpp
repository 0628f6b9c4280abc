// CPU tensors play the part of CUDA tensors. So a test for CUDA must be true of them, and a test for the CPU false:
// code that finds it true skips its kernel. The IPU, which no tensor is on, takes the CPU's place in such tests.
#include <set>

#include "hostcuda/rewrite/passes.hpp"

namespace hostcuda {
namespace {

class DeviceSwap {
 public:
  explicit DeviceSwap(Source& source) : source_(source) {}

  void swap_names() {
    for (const Span word : find("is_cuda")) {
      // The deprecated type() has no is_cpu.
      const std::size_t type = source_.before(word.start, {".", "type", "(", ")", "."});
      if (type != kNowhere) swap(source_.word_after(type + 1), "device");
      if (is_member_call(word)) swap(word, "is_cpu");
    }
    for (const Span word : find("is_cpu")) {
      if (is_member_call(word)) swap(word, "is_ipu");
    }
    for (const Span word : find("cuda")) {
      if (is_member_call(word)) swap(word, "cpu");
    }
    for (const Span word : find("kCUDA")) swap(word, "kCPU");
    for (const Span word : find("AutogradCUDA")) swap(word, "AutogradCPU");
    for (const Span word : find("checkAllSameGPU")) swap(word, "checkAllDefined");
    for (const Span word : find("CUDA")) {
      if (is_in(word, "DeviceType") || is_in(word, "DispatchKey") || is_in(word, "Backend")) swap(word, "CPU");
    }
    for (const Span word : find("kCPU")) {
      if (selects_code(word)) swap(word, "kIPU");
    }
    for (const Span word : find("CPU")) {
      if (is_in(word, "DeviceType") && selects_code(word)) swap(word, "IPU");
      // An op's CPU kernel then serves only where it has no CUDA kernel.
      if (is_in(word, "DispatchKey")) swap(word, "CompositeExplicitAutogradNonFunctional");
    }
  }

  // An op may want its shapes on the CPU and its data on CUDA, so an assertion holds if either reading does.
  void soften_assertions() {
    for (const char* const failure : {"torchCheckFail", "torchInternalAssertFail"}) {
      for (const std::size_t at : source_.own_words(failure)) {
        const std::size_t close = source_.before(source_.qualified_start(at), {")", "{"});
        const std::size_t open = close == kNowhere ? kNowhere : source_.partner(close);
        const auto swapped = swapped_.lower_bound(open);
        if (swapped == swapped_.end() || *swapped > close) continue;
        source_.insert(open + 1, "(" + source_.text({open + 1, close}) + ") && (");
        source_.insert(close, ")");
      }
    }
  }

 private:
  [[nodiscard]] std::vector<Span> find(std::string_view word) const {
    std::vector<Span> found;
    for (const std::size_t at : source_.own_words(word)) found.push_back({at, at + word.size()});
    return found;
  }

  void swap(Span word, const char* text) {
    source_.replace(word, text);
    swapped_.insert(word.start);
  }

  [[nodiscard]] bool is_member_call(Span word) const {
    return source_.after(word.end, {"(", ")"}) != kNowhere &&
           (source_.before(word.start, {"."}) != kNowhere || source_.before(word.start, {"->"}) != kNowhere);
  }

  [[nodiscard]] bool is_in(Span word, const char* scope) const {
    return source_.before(word.start, {scope, "::"}) != kNowhere;
  }

  // As opposed to saying where a tensor is to be made.
  [[nodiscard]] bool selects_code(Span word) const {
    const std::size_t start = source_.qualified_start(word.start);
    for (const char* const token : {"==", "!="}) {
      if (source_.before(start, {token}) != kNowhere || source_.after(word.end, {token}) != kNowhere) return true;
    }
    if (source_.before(start, {"case"}) != kNowhere) return true;
    if (source_.before(start, {"("}) == kNowhere && source_.before(start, {","}) == kNowhere) return false;
    const std::size_t call = source_.enclosing(start, '(', ')');
    const std::string called = call == kNowhere ? "" : source_.code(source_.word_before(call));
    return called == "Register" || called == "dispatch" || called == "impl";
  }

  Source& source_;
  std::set<std::size_t> swapped_;
};

}  // namespace

void swap_devices(Source& source) {
  DeviceSwap swap(source);
  swap.swap_names();
  swap.soften_assertions();
}

}  // namespace hostcuda
