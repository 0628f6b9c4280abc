#include "emulators/virtual/checks/unwritten/library_calls.hpp"

#include "emulators/virtual/checks/unwritten/check.hpp"

namespace recrash::vgpu {
namespace {

bool is_on_device(const DeviceMemory& memory, const LibraryOperand& operand) {
  return memory.is_device_address(reinterpret_cast<uint64_t>(operand.address));
}

std::optional<uint64_t> find_in(WrittenMemory& written, const OperandLayout& layout, Mark least) {
  std::optional<uint64_t> found;
  if (written.find(layout.hull(), least))
    layout.for_each_run([&](AddressRange run) { found = found ? found : written.find(run, least); });
  return found;
}

bool are_laid_out_alike(const LibraryOperand& a, const LibraryOperand& b) {
  return a.item_bytes == b.item_bytes && std::equal(a.strides, a.strides + a.rank, b.strides, b.strides + b.rank);
}

void copy_marks(WrittenMemory& written, const LibraryOperand& to, const LibraryOperand& from) {
  const OperandLayout source(from);
  const OperandLayout target(to);
  if (are_laid_out_alike(to, from)) {
    const uint64_t distance = target.hull().start - source.hull().start;
    return source.for_each_run([&](AddressRange run) { written.copy(run.start + distance, run); });
  }
  std::vector<Mark> marks;
  source.for_each_element([&](AddressRange element) { marks.push_back(written.at(element.start)); });
  auto next = marks.begin();
  target.for_each_element([&](AddressRange element) { written.assign(element, *next++); });
}

Diagnosis diagnose_operand(WrittenMemory& written, const DeviceMemory& memory, const Fault& call, uint64_t address) {
  const Mark mark = written.at(address);
  return unwritten_read(mark >= kFirstCopied
                            ? written.load_behind(mark)
                            : with_provenance(describe_device_access(memory, call, address), memory, address),
                        Decision::output, call);
}

}  // namespace

std::optional<Diagnosis> follow_library_call(WrittenMemory& written, const DeviceMemory& memory, const char* call,
                                             std::span<const LibraryOperand> operands) {
  using enum LibraryOperand::Use;
  const bool leaves_the_device = std::ranges::any_of(operands, [&](const LibraryOperand& operand) {
    return operand.use == kWrites && !is_on_device(memory, operand);
  });
  std::optional<Diagnosis> finding;
  const LibraryOperand* copied = nullptr;
  for (const LibraryOperand& operand : operands) {
    if ((operand.use != kComputesFrom && operand.use != kCopies) || !is_on_device(memory, operand)) continue;
    const bool is_given_away = operand.use == kCopies && leaves_the_device;
    const std::optional<uint64_t> address =
        find_in(written, OperandLayout(operand), is_given_away ? kFirstCopied : kNeverWritten);
    if (!address) continue;
    if (operand.use == kCopies && !is_given_away) {
      copied = &operand;
    } else if (!finding) {
      finding = diagnose_operand(written, memory, {.kernel = call, .buffer = operand.name}, *address);
    }
  }
  for (const LibraryOperand& operand : operands) {
    if (operand.use < kWrites || !is_on_device(memory, operand)) continue;
    const OperandLayout layout(operand);
    if (copied != nullptr) {
      copy_marks(written, operand, *copied);
    } else if (operand.use == kPoisons || written.find(layout.hull(), kNeverWritten)) {
      layout.for_each_run(
          [&](AddressRange run) { written.assign(run, operand.use == kPoisons ? kNeverWritten : kWritten); });
    }
  }
  return finding;
}

}  // namespace recrash::vgpu
