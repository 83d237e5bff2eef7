#include "hlov/testing/peak_memory.h"

#include <malloc.h>

#include <fstream>
#include <string>

namespace hlov {
namespace {

double HighWaterMebibytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word) {
    if (word == "VmHWM:") break;
  }
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes / 1024;
}

}  // namespace

double PeakMebibytes(absl::FunctionRef<void()> work) {
  malloc_trim(0);
  // This brings the high-water mark down to the present size.
  std::ofstream("/proc/self/clear_refs") << "5";
  const double before = HighWaterMebibytes();
  work();
  return HighWaterMebibytes() - before;
}

}  // namespace hlov
