// A file in memory that a child process inherits, and that goes with the last process to hold it.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <memory>
#include <new>
#include <string_view>
#include <system_error>

#include "harness/support/sizes.hpp"

namespace recrash {

class SharedFile {
 public:
  SharedFile() : descriptor_(memfd_create("recrash", 0)) {
    if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), "memfd_create");
  }
  SharedFile(const SharedFile&) = delete;
  SharedFile& operator=(const SharedFile&) = delete;
  ~SharedFile() { close(descriptor_); }

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] int64_t size() const { return lseek(descriptor_, 0, SEEK_END); }

  // Makes it that long, and maps it.
  [[nodiscard]] std::shared_ptr<std::byte> map(int64_t bytes) const {
    void* const data = ftruncate(descriptor_, bytes) != 0
                           ? MAP_FAILED
                           : mmap(nullptr, bytes + 1, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, 0);
    if (data == MAP_FAILED) throw std::bad_alloc();
    return {static_cast<std::byte*>(data), [bytes](std::byte* mapped) { munmap(mapped, bytes + 1); }};
  }

  [[nodiscard]] std::string text() const {
    const int64_t bytes = size();
    return {reinterpret_cast<const char*>(map(bytes).get()), static_cast<std::size_t>(bytes)};
  }

 private:
  int descriptor_;
};

}  // namespace recrash
