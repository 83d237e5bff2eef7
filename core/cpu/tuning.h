// What the plans of kernels depend on: the processor, and the user's options.
#pragma once

#include "hlov/core/codegen/options.h"
#include "hlov/core/kernel/emit_options.h"
#include "hlov/core/kernel/product_form.h"

namespace hlov::cpu {

struct Machine {
  int vector_bytes = 16;
  int vector_registers = 16;
  // It multiplies pairs of 16-bit integers and adds each pair, in one instruction.
  bool has_pair_products = false;
  // Of the second level, for one core.
  int64_t cache_bytes = int64_t{512} << 10;
  int64_t cores = 1;
};

struct Tuning {
  Machine machine;
  codegen::EmitOptions emit;
  codegen::ProductTiling tiling;
  int64_t min_parallel_work = 0;
  // As in CodeOptions.
  uint64_t schedule_seed = 0;
};

// The host's, unless the options name a processor.
int64_t CacheBytesFor(const CodeOptions& options);
codegen::ProductTiling TilingFor(const CodeOptions& options);

}  // namespace hlov::cpu
