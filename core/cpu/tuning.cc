#include "hlov/core/cpu/tuning.h"

#include <unistd.h>

namespace hlov::cpu {

int64_t CacheBytesFor(const CodeOptions& options) {
  // glibc gives zero where it cannot tell.
  static const int64_t on_host = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return options.processor.empty() && on_host > 0 ? on_host : Machine().cache_bytes;
}

codegen::ProductTiling TilingFor(const CodeOptions& options) {
  return {.min_work = options.min_library_work, .includes_floats = !options.strict_float};
}

}  // namespace hlov::cpu
