// For tests: generated box pairs that overflow the original kernel, with their list lengths and exact IoU.
#pragma once

#include <algorithm>
#include <fstream>
#include <sstream>

#include "ops/boxes/reference.hpp"

namespace recrash {

struct OverflowPair {
  Array corners;  // [2,8,3]: the prediction, then the ground truth
  int predicted_peak, truth_peak, merged;
  double original_iou, exact_iou;
};

inline std::vector<OverflowPair> overflow_pairs() {
  std::ifstream file(RECRASH_SOURCE_DIR "/ops/boxes/overflow_pairs.csv");
  std::vector<OverflowPair> pairs;
  std::string line;
  for (std::getline(file, line); std::getline(file, line);) {
    std::ranges::replace(line, ',', ' ');
    std::istringstream fields(line.substr(line.find(' ')));
    std::vector<double> boxes(18);
    for (double& value : boxes) fields >> value;
    OverflowPair pair{reference::box_corners({DType::float32, {2, 9}, boxes}), 0, 0, 0, 0, 0};
    fields >> pair.predicted_peak >> pair.truth_peak >> pair.merged >> pair.original_iou >> pair.exact_iou;
    pairs.push_back(pair);
  }
  return pairs;
}

}  // namespace recrash
