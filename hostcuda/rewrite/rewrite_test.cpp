#include "hostcuda/rewrite/rewrite.hpp"

#include <gmock/gmock.h>

#include <algorithm>

namespace hostcuda {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

std::string body_of(const std::string& source) {
  const std::string text = rewrite(source, "a.cu");
  return text.substr(text.find('\n') + 1);
}

TEST(Rewriter, TurnsALaunchIntoACall) {
  EXPECT_EQ(body_of("ns::k<A<int>, 2><<<g(n >> 1), b>>>(x);"),
            "::hostcuda::kernel(\"k\", __FILE__, __LINE__, [&](const auto&... hostcuda_arguments) { "
            "ns::k<A<int>, 2>(hostcuda_arguments...); }).configure(g(n >> 1), b)(x);");
}

TEST(Rewriter, KeepsEveryTokenOnItsLine) {
  const std::string source =
      "#define L(k) k \\\n <<<1,\\\n 2>>>()\n__global__ void f()\n{\n__shared__ int\n a[2];\nend\n}";
  const std::string text = body_of(source);
  EXPECT_EQ(std::ranges::count(text.substr(0, text.find("end")), '\n'), 7);
  EXPECT_TRUE(rewrite(source, "dir/a.cu").starts_with("#line 1 \"dir/a.cu\"\n"));
}

TEST(Rewriter, LeavesCommentsLiteralsAndOperatorsAlone) {
  const std::string source = R"cu(// k<<<1,1>>>()
      /* __shared__ */ char q = '"'; auto s = "\"<<<"; auto r = R"x(kCUDA)x"; int n = 1'000, my_is_cuda;
      friend auto operator<<<T>(S&, T);)cu";
  EXPECT_EQ(body_of(source), source);
}

TEST(Rewriter, GivesEachSharedDeclaratorItsOwnInstance) {
  const std::string text = body_of("static __shared__ Pair<int, int> a[1 << 3][2], b;");
  EXPECT_THAT(text, HasSubstr("typedef Pair<int, int> hostcuda_shared_a[1 << 3][2], hostcuda_shared_b;"));
  EXPECT_THAT(text, HasSubstr("auto& b = ::hostcuda::shared<hostcuda_shared_b>"));
  EXPECT_THAT(text, Not(HasSubstr("static")));
}

TEST(Rewriter, MakesCpuTensorsPlayCudaTensors) {
  EXPECT_EQ(body_of("t.is_cuda(); d == torch::kCPU; t.to(at::kCPU); at::kCUDA"),
            "t.is_cpu(); d == torch::kMeta; t.to(at::kCPU); at::kCPU");
}

TEST(Rewriter, NamesTheLineThatItCannotFollow) {
  EXPECT_THAT([] { rewrite("\nk<<<1, 2(x);", "a.cu"); }, ThrowsMessage<std::invalid_argument>(HasSubstr("a.cu:2")));
}

}  // namespace
}  // namespace hostcuda
