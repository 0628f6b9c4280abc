// These reports were not recorded from a GPU. They are written to the tags and texts that the programs of
// compute-sanitizer 12.9, 13.1 and 13.2 hold for their XML, nested as in public parsers' samples. The printed text of a
// race follows 13.2's manual and the strings in its program.
#include "harness/runner/sanitizer/report.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "harness/base/scratch_folder.hpp"
#include "harness/runner/sanitizer/command.hpp"

namespace recrash {
namespace {

constexpr const char* kNoErrors = "========= COMPUTE-SANITIZER\n========= ERROR SUMMARY: 0 errors\n";

std::string report_of(const std::string& records) {
  return "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<ComputeSanitizerOutput>" + records +
         "</ComputeSanitizerOutput>\n";
}

std::string precise(const std::string& space, const std::string& direction, const std::string& address,
                    const std::string& error = "out of bounds") {
  return fmt::format(R"(
    <record>
      <kind>Precise</kind>
      <level>Error</level>
      <who>
        <threadIdx><x>31</x><y>2</y><z>0</z></threadIdx>
        <blockIdx><x>70000</x><y>0</y><z>1</z></blockIdx>
      </who>
      <what>
        <text>Invalid {0} {1} of size 4 bytes</text>
        <space>{0}</space><size>4</size><direction>{1}</direction><error>{3}</error>
        <address>{2}</address>
      </what>
      <where>
        <func>float sample&lt;float&gt;(const float *)</func>
        <path>/opt/build/../site-packages/mmcv/ops/csrc/common/cuda/im2col.cuh</path><line>236</line><pc>0xe0</pc>
      </where>
      <deviceStack><frame><func>void ns::im2col&lt;float&gt;(int, float *)</func><line>9</line></frame></deviceStack>
    </record>)",
                     space, direction, address, error);
}

std::string record_of(const std::string& kind, const std::string& text) {
  return fmt::format("<record><kind>{}</kind><level>Error</level><what><text>{}</text></what></record>", kind, text);
}

std::string imprecise(const std::string& exception) {
  return fmt::format(R"(
    <record>
      <kind>Imprecise</kind>
      <level>Error</level>
      <who><threadIdx><x>0</x><y>0</y><z>0</z></threadIdx><blockIdx><x>4</x><y>0</y><z>0</z></blockIdx></who>
      <what><exception>{}</exception></what>
      <where><func>gather(float *)</func><pc>0x90</pc></where>
    </record>)",
                     exception);
}

Execution ended_as(const Verdict& verdict) {
  Execution execution;
  execution.verdict = verdict;
  execution.op_started = 0;
  execution.trace = {Allocation{0, 0x7f0100000000, 1024}, Allocation{0, 0x7f0100002000, 64},
                     Allocation{0, 0x7f0100004000, 16}, Release{0, 0x7f0100004000}};
  execution.buffer_names[0x7f0100000000] = "input [256] float32";
  return execution;
}

Verdict verdict_on(const std::string& records, const Verdict& worker = {}, const std::string& printed = "") {
  return sanitized_verdict(ended_as(worker), report_of(records), printed);
}

TEST(SanitizerReport, FillsTheFaultFromItsFirstAccess) {
  const Verdict verdict =
      verdict_on(record_of("Api", "Program hit cudaErrorMemoryAllocation") +
                 precise("__global__", "write", "0x7f0000000000") + precise("__global__", "read", "0x7f0100000400"));
  EXPECT_EQ(verdict,
            (Verdict{Outcome::illegal_access, "im2col writes 4 GiB before a buffer of 1 KiB",
                     Fault{"im2col", "mmcv/ops/csrc/common/cuda/im2col.cuh:236", "write", "input [256] float32", 1024,
                           -4_GiB, Fault::Place{70000, 0, 1}, Fault::Place{31, 2, 0},
                           "compute-sanitizer: Invalid __global__ write of size 4 bytes: out of bounds"}}));
}

TEST(SanitizerReport, TakesTheKernelFromTheWorkerWhichSawItFail) {
  const Verdict worker{Outcome::crashed, "CUDA error 719", Fault{.kernel = "gather"}};
  EXPECT_EQ(verdict_on(precise("__global__", "read", "0x7f0100000400"), worker).message,
            "gather reads just past the end of a buffer of 1 KiB");
}

TEST(SanitizerReport, FindsTheNearestAllocationThatTheWorkerStillHeld) {
  const auto located = [](const std::string& address) {
    const Fault fault = verdict_on(precise("__global__", "read", address)).fault.value();
    return std::pair(fault.buffer_bytes.value(), fault.byte_offset.value());
  };
  using Place = std::pair<int64_t, int64_t>;
  EXPECT_EQ(located("0x7f0100001100"), Place(1024, 0x1100));  // nearer the first's end than the second's start
  EXPECT_EQ(located("0x7f0100001ffc"), Place(64, -4));
  EXPECT_EQ(located("0x7f0100004000"), Place(64, 0x2000));
  const Verdict misaligned = verdict_on(precise("__global__", "read", "0x7f0100002001", "misaligned"));
  EXPECT_EQ(misaligned.message, "im2col reads at byte 1 of a buffer of 64 B");
  EXPECT_THAT(misaligned.fault.value().cause.value(), testing::EndsWith("misaligned"));
}

TEST(SanitizerReport, FindsItInThePrintedTextIfTheWorkerReportedNone) {
  Execution users = ended_as({});
  users.trace.clear();
  const std::string printed =
      "=========     Access to 0x7f0100000404 is out of bounds\n"
      "=========     Access to 0x7f0200000000 is out of bounds\n"
      "=========     and is 9 bytes after the nearest allocation at 0x7f01fffffff0 of size 8 bytes\n"
      "=========     Address 0x7f0100000400 is out of bounds\n"
      "=========     and is 1 bytes after the nearest allocation at 0x7f0100000000 of size 1,024 bytes\n";
  const auto fault_at = [&](const std::string& address) {
    return sanitized_verdict(users, report_of(precise("__global__", "read", address)), printed).fault.value();
  };
  const Fault fault = fault_at("0x7f0100000400");
  EXPECT_EQ(std::tuple(fault.buffer, fault.buffer_bytes, fault.byte_offset),
            std::tuple("input [256] float32", 1024, 1024));
  EXPECT_EQ(fault_at("0x7f0200000000").byte_offset, 16);
  EXPECT_EQ(fault_at("0x7f0100000404").byte_offset, std::nullopt);
  EXPECT_EQ(fault_at("0x8").byte_offset, std::nullopt);
}

TEST(SanitizerReport, ReadsAnImpreciseRecordsException) {
  for (const char* const exception : {"Warp illegal address", "Out-of-range shared or local address",
                                      "Invalid Address Space", "Invalid write operation (permission denied)"}) {
    const Verdict verdict = verdict_on(imprecise(exception));
    EXPECT_EQ(verdict.outcome, Outcome::illegal_access) << exception;
    EXPECT_EQ(verdict.message, std::string("gather: ") + exception);
    EXPECT_EQ(verdict.fault.value().access, std::nullopt);
  }
  EXPECT_EQ(verdict_on(imprecise("Illegal instruction")).outcome, Outcome::crashed);
}

TEST(SanitizerReport, LeavesUnknownWhatItDoesNotSay) {
  const Fault shared = verdict_on(precise("__shared__", "atomic", "0x80")).fault.value();
  EXPECT_EQ(std::tuple(shared.buffer, shared.access, shared.byte_offset),
            std::tuple("a block's shared memory", "write", std::nullopt));
  EXPECT_EQ(verdict_on(precise("__global__", "?", "0x8")).fault.value().access, std::nullopt);
  EXPECT_EQ(verdict_on(precise("__global__", "read", "0x7ff77ff77ff77ff7")).fault.value().byte_offset, std::nullopt);
  EXPECT_EQ(verdict_on("<record><kind>Precise</kind></record>").outcome, Outcome::illegal_access);
}

std::string analysis(const std::string& level) {
  return fmt::format(R"(
    <record>
      <kind>Analysis</kind>
      <level>{0}</level>
      <what>
        <text>Race condition</text>
        <source><direction>Write</direction><where>{1}<line>7</line></where></source>
        <destination><direction>Read</direction><where>{1}<line>9</line></where><count>4</count></destination>
        <destination><direction>Atomic</direction><where>{1}<line>11</line></where><count>4</count></destination>
      </what>
    </record>)",
                     level, "<func>void total&lt;float&gt;(float *)</func><path>/src/total.cu</path>");
}

constexpr const char* kRacePrinted =
    "========= Error: Race reported between Write access at total(float *)+0x107 in /src/total.cu:7\n"
    "=========     and Read access at total(float *)+0x109 in /src/total.cu:9 [4 hazards]\n"
    "========= RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)\n";

constexpr const char* kInitcheck = R"(
    <record>
      <kind>Initcheck</kind>
      <who><threadIdx><x>3</x><y>0</y><z>0</z></threadIdx><blockIdx><x>1</x><y>0</y><z>0</z></blockIdx></who>
      <what><text>Uninitialized __global__ memory read of size 4 bytes</text><address>0x1010</address><size>4</size></what>
      <where><func>total(float *)</func><path>/src/total.cu</path><line>5</line></where>
    </record>)";

Verdict verdict_under(const std::string& rules, const std::string& records, const std::string& printed = "") {
  const ScratchFolder scratch;
  write_text(scratch.path() / "rules", rules);
  Suppressions suppressions(scratch.path() / "rules");
  return sanitized_verdict(ended_as({}), report_of(records), printed, &suppressions);
}

TEST(SanitizerReport, GivesBothPlacesOfARaceEvenWithinAWarp) {
  for (const char* const level : {"Error", "Warning"}) {
    const Verdict verdict = verdict_on(analysis(level), {Outcome::mismatch}, kRacePrinted);
    const Fault fault = verdict.fault.value();
    EXPECT_EQ(std::tuple(verdict.outcome, fault.kernel, fault.source, fault.access),
              std::tuple(Outcome::race, "total", "/src/total.cu:7", "write"));
    EXPECT_EQ(fault.other, (OtherPlace{"total", "/src/total.cu:9", "read"}));
  }
}

TEST(SanitizerReport, GivesTheThreadAndLineOfAnUnwrittenRead) {
  const Verdict verdict = verdict_on(kInitcheck);
  const Fault fault = verdict.fault.value();
  EXPECT_EQ(std::tuple(verdict.outcome, fault.source, fault.thread),
            std::tuple(Outcome::unwritten_read, "/src/total.cu:5", Fault::Place{3, 0, 0}));
  EXPECT_EQ(verdict_on(record_of("InitcheckApiError", "Host API uninitialized memory access")).outcome,
            Outcome::unwritten_read);
  EXPECT_EQ(verdict_on(kInitcheck + imprecise("Warp illegal address")).outcome, Outcome::illegal_access);
}

TEST(SanitizerReport, HidesOnlyThePairsThatARuleNames) {
  EXPECT_EQ(verdict_under("total.cu:9", analysis("Error")).fault.value().other,
            (OtherPlace{"total", "/src/total.cu:11", "write"}));
  EXPECT_EQ(verdict_under("total.cu:7", analysis("Error"), kRacePrinted), Verdict{});
  std::string full;
  for (int record = 0; record < kMostHazardRecords; ++record) full += kInitcheck;
  EXPECT_TRUE(verdict_under("total", full).unavailable);
}

TEST(SanitizerReport, IsNeverCleanIfAHazardCannotBeUnderstood) {
  EXPECT_EQ(verdict_on("<record><kind>Analysis</kind></record>").outcome, Outcome::race);
  EXPECT_TRUE(verdict_on("", {}, kRacePrinted).unavailable);
  EXPECT_TRUE(verdict_on("<record><kind>NotInventedYet</kind><level>Warning</level></record>", {},
                         "========= RACECHECK SUMMARY: 1 hazard displayed (0 errors, 1 warning)\n")
                  .unavailable);
  EXPECT_EQ(verdict_on("", {}, "========= RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)\n"), Verdict{});
}

TEST(SanitizerReport, IgnoresNoKindOfFinding) {
  EXPECT_EQ(verdict_on(record_of("StackOverflow", "Stack overflow")).outcome, Outcome::crashed);
  EXPECT_EQ(verdict_on(record_of("NotInventedYet", "")).outcome, Outcome::crashed);
}

TEST(SanitizerReport, LeavesTheWorkersVerdictWhereItFoundNothing) {
  for (const Outcome outcome : {Outcome::ok, Outcome::mismatch, Outcome::out_of_memory, Outcome::rejected})
    EXPECT_EQ(verdict_on("", {outcome}, kNoErrors), Verdict{outcome});
  EXPECT_EQ(verdict_on(record_of("Sanitizer", "CUDA API Error: Sticky error detected")), Verdict{});
  EXPECT_EQ(verdict_on(precise("__global__", "read", "0x8"), {Outcome::hardware_fault}),
            Verdict{Outcome::hardware_fault});
  EXPECT_EQ(sanitized_verdict(ended_as({Outcome::timeout}), "", "").outcome, Outcome::timeout);
  EXPECT_EQ(verdict_on("", {Outcome::crashed}, "========= Error: process didn't terminate successfully\n").outcome,
            Outcome::crashed);
}

TEST(SanitizerReport, IsNeverCleanIfTheToolDidNotDoItsWork) {
  for (const Verdict& verdict :
       {verdict_on(record_of("Sanitizer", "Device not supported")),
        verdict_on("", {}, "========= Error: Target application terminated before first instrumented API call\n"),
        verdict_on("", {}, "========= Internal Sanitizer Error: out of memory\n"),
        verdict_on("", {}, "========= ERROR SUMMARY: 3 errors\n"), sanitized_verdict(ended_as({}), "", kNoErrors),
        sanitized_verdict(ended_as({}), "<html/>", kNoErrors)}) {
    EXPECT_TRUE(verdict.unavailable) << verdict.message;
  }
}

TEST(SanitizerReport, IsNeverCleanWhereverItIsCutShort) {
  const std::string whole = report_of(precise("__global__", "write", "0x7f0000000000"));
  for (std::size_t length = 0; length < whole.size(); ++length)
    EXPECT_NE(sanitized_verdict(ended_as({}), whole.substr(0, length), "").outcome, Outcome::ok) << length;
}

}  // namespace
}  // namespace recrash
