#include "harness/commands/examples.hpp"

#include <map>
#include <vector>

namespace recrash {

std::string examples_of(const std::string& command) {
  static const std::map<std::string, std::vector<const char*>> kExamples{
      {"",
       {"list", "replay voxformer-stage2/fault", "run -- pytest tests", "capture --out calls train.py",
        "triage calls --out found", "new pool-overflow found/guilty.h5", "replay cases --impl-from-case --out runs/v2",
        "compare runs/v1 runs/v2"}},
      {"list", {"list", "list cases --json"}},
      {"show", {"show voxformer-stage2/fault", "show crash.h5", "show calls"}},
      {"replay",
       {"replay voxformer-stage2/fault", "replay garpn-dcn/control --gpu t4-16g,l4-24g --memory 8GiB",
        "replay mmcv-furthest-point --device virtual", "replay mmcv-rotated-nms --upstream mmcv-full==1.5.1",
        "replay crash.h5 --device virtual --repeat 10", "replay crash.h5 --impl py:my_ops:pool",
        "replay cases --impl-from-case --out runs/v2"}},
      {"run",
       {"run -- python train.py", "run --gpus 2 --out runs/v2 -- pytest tests",
        "run --checks race --suppress known.supp -- pytest tests", "run --gpu t4-16g --memory 8GiB -- ./my_program"}},
      {"merge", {"merge shards --out merged", "merge runs/host runs/cuda --out merged --junit cells.xml"}},
      {"report", {"report runs/v1 runs/v2 runs/v3 -o history.html"}},
      {"compare", {"compare runs/v1 runs/v2", "compare runs/v1 runs/v2 --memory-floor 4MiB --markdown comment.md"}},
      {"fit",
       {"fit centerpoint-indice/fault --gpu titan-v-12g",
        "fit --gpu t4-16g,l4-24g -- python train.py --batch {batch}"}},
      {"triage", {"triage calls --out found", "triage calls --python ~/envs/train --device virtual"}},
      {"import", {"import calls -o crash.h5", "import inputs.pt --op my_pool --param size=2 -o crash.h5"}},
      {"shrink", {"shrink crash.h5 --impl py:my_ops:pool -o small.h5"}},
      {"new",
       {"new pool-overflow small.h5 --impl py:my_ops:pool",
        "new pool-overflow small.h5 --expect py:my_ops:pool=illegal_access"}},
      {"build", {"build pool.cpp pool.cu --name pool_ext --out checked"}},
      {"gpus", {"gpus", "gpus --ctest > resources.json"}},
      {"doctor", {"doctor"}},
      {"completion", {"completion bash >> ~/.bashrc"}}};
  std::string text = "Examples:";
  for (const char* const example : kExamples.at(command)) text.append("\n  recrash ").append(example);
  return text;
}

}  // namespace recrash
