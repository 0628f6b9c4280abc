// Mirrors CUDA sources into another folder, rewritten for the host.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <vector>

#include "hostcuda/rewrite/rewrite.hpp"

namespace {

void rewrite_file(const std::filesystem::path& from, const std::filesystem::path& to, const std::string& label) {
  const std::ifstream input(from);
  if (!input) throw std::runtime_error("cannot read " + from.string());
  std::ostringstream source;
  source << input.rdbuf();
  const std::string text = hostcuda::rewrite(source.str(), label);
  std::filesystem::create_directories(to.parent_path());
  if (!(std::ofstream(to) << text << std::flush)) throw std::runtime_error("cannot write " + to.string());
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::filesystem::path> arguments(argv + 1, argv + argc);
  if (arguments.size() < 4) throw std::invalid_argument("usage: hostcuda-rewrite FROM TO LABEL FILE...");
  for (auto file = arguments.begin() + 3; file != arguments.end(); ++file) {
    rewrite_file(arguments[0] / *file, arguments[1] / *file, (arguments[2] / *file).lexically_normal());
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
