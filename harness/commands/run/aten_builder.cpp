// ATen's ops for the virtual GPU use PyTorch's C++ interface, which changes with each build. So they are compiled
// against the very PyTorch that a process has loaded.
#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/file.h>

#include <algorithm>

#include "harness/base/bad_input.hpp"
#include "harness/base/installation.hpp"
#include "harness/base/json.hpp"
#include "harness/commands/commands.hpp"

namespace recrash {
namespace {

constexpr std::array kSupportedTorches{"2.10", "2.11"};
constexpr std::array kTorchLibraries{"libtorch_cpu.so", "libtorch_cuda.so", "libc10.so", "libc10_cuda.so"};

Path aten_sources() { return installation::root() / "emulators/virtual/aten"; }

// Pip and conda both keep the headers beside the folder that really holds the libraries.
struct InstalledTorch {
  explicit InstalledTorch(const Path& torch_cuda)
      : libraries(canonical(torch_cuda).parent_path()), headers(libraries.parent_path() / "include") {}

  // "2.11"
  [[nodiscard]] std::string version() const {
    for (const char* const name : {"torch/headeronly/version.h", "torch/csrc/api/include/torch/version.h"}) {
      if (!exists(headers / name)) continue;
      const std::string text = read_text(headers / name);
      std::vector<std::string_view> numbers;
      for (const std::string_view line : split(text, '\n')) {
        if (line.starts_with("#define TORCH_VERSION_MAJOR ") || line.starts_with("#define TORCH_VERSION_MINOR "))
          numbers.push_back(trimmed(line.substr(line.rfind(' '))));
      }
      if (numbers.size() == 2) return fmt::to_string(fmt::join(numbers, "."));
    }
    throw BadInput("the PyTorch in {} has no C++ headers in {}, and the virtual GPU needs them; install it whole",
                   libraries.string(), headers.string());
  }

  Path libraries, headers;
};

// The process's own C++ library may be older than the compiler's. What it lacks comes from the static one, after it.
std::vector<std::string> compile_command(const InstalledTorch& torch, const Path& cxx_library) {
  const std::string compiler = Json::parse(read_text(installation::toolchain_file())).at("compiler");
  std::vector<std::string> words{compiler,
                                 "-std=c++20",
                                 "-O1",
                                 "-shared",
                                 "-fPIC",
                                 "-fvisibility=hidden",
                                 "-fmax-errors=5",
                                 "-fdiagnostics-plain-output",
                                 "-w"};
  words.insert(words.end(), {"-I", installation::root(), "-I", aten_sources() / "include"});
  for (const Path& folder : {torch.headers, torch.headers / "torch/csrc/api/include"}) {
    if (folder != "/usr/include") words.insert(words.end(), {"-isystem", folder});
  }
  words.push_back(aten_sources() / "library.cpp");
  for (const char* const name : kTorchLibraries) words.push_back(torch.libraries / name);
  words.insert(words.end(), {canonical(cxx_library), "-static-libstdc++", "-Wl,--exclude-libs,ALL"});
  return words;
}

// Sources count by their contents, so that checkouts share a library. PyTorch's gigabytes count by size and date.
std::string identity_of(const InstalledTorch& torch, const Path& cxx_library, std::vector<std::string> command) {
  std::erase_if(command, [](const std::string& word) {
    return word == installation::root() || word.starts_with(aten_sources().string());
  });
  std::vector<std::string> facts(command.begin() + 1, command.end());
  std::set<Path> sources{aten_sources().parent_path() / "library_work.hpp"};
  for (const auto& entry : std::filesystem::recursive_directory_iterator(aten_sources())) {
    if (entry.path().extension().string().starts_with(".h") || entry.path().extension() == ".cpp")
      sources.insert(entry.path());
  }
  for (const Path& source : sources) facts.insert(facts.end(), {source.filename(), read_text(source)});
  std::vector<Path> libraries{cxx_library};
  for (const char* const name : kTorchLibraries) libraries.push_back(torch.libraries / name);
  for (const Path& library : libraries)
    facts.push_back(fmt::format("{} {}", file_size(library), last_write_time(library).time_since_epoch().count()));
  return digest_of(facts);
}

void compile_aten(std::vector<std::string> words, const Path& library) {
  // The user's settings are for their own compiler, and would bring in other headers and tools.
  VariableChanges variables{{"PATH", Path(words.front()).parent_path().string() + ":/usr/bin:/bin"}};
  for (const char* const name : {"CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "LD_LIBRARY_PATH", "LD_PRELOAD",
                                 "GCC_EXEC_PREFIX", "COMPILER_PATH"})
    variables[name] = std::nullopt;
  replace_file(library, [&](const Path& partial) {
    words.insert(words.end(), {"-o", partial});
    const auto [compiled, said] = run_to_its_end({words, variables});
    if (compiled) return;
    const Path log = Path(library).replace_extension(".log");
    write_text(log, fmt::format("{}\n{}", fmt::join(words, " "), said));
    const std::vector<std::string_view> lines = split(trimmed(said), '\n');
    const auto error =
        std::ranges::find_if(lines, [](std::string_view line) { return line.find("error") != line.npos; });
    throw BadInput("ATen's ops cannot be compiled for this PyTorch: {:.400}; see {}",
                   error != lines.end() ? *error : lines.back(), log.string());
  });
}

}  // namespace

int build_aten(const Path& cache, const Path& torch_cuda, const Path& cxx_library) {
  for (const Path& file : {torch_cuda, cxx_library}) require_readable(file);
  const InstalledTorch torch(torch_cuda);
  const std::string version = torch.version();
  if (std::ranges::count(kSupportedTorches, version) == 0) {
    throw BadInput("the virtual GPU runs PyTorch {}, but the one in {} is {}; install one of those",
                   fmt::join(kSupportedTorches, " and "), torch.libraries.string(), version);
  }
  if (cache.empty()) throw BadInput("there is no home folder to keep ATen's compiled ops in; set RECRASH_CACHE");
  const std::vector<std::string> command = compile_command(torch, cxx_library);
  const Path library = cache / "aten" / fmt::format("{}-{}.so", version, identity_of(torch, cxx_library, command));
  if (!exists(library)) {
    require_writable_folder(library.parent_path());
    const Path lock_file = Path(library).replace_extension(".lock");
    const Descriptor lock(open(lock_file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666), lock_file.c_str());
    flock(lock.number(), LOCK_EX);  // where there are no locks, each rank compiles, and the last one's file stays
    if (!exists(library)) {
      fmt::print(stderr, "recrash: compiling ATen's ops for the virtual GPU and PyTorch {} (once)\n", version);
      compile_aten(command, library);
    }
  }
  fmt::print("{}\n", library.string());
  return 0;
}

}  // namespace recrash
