#pragma once

#include <functional>

#include "hlov/core/kernel/product_form.h"

namespace hlov {

// When it pays to compute an element again, and not to keep it in memory.
struct FusionCosts {
  // A fold of this many terms is unrolled, and so can be inlined like any other arithmetic.
  double max_inlined_terms = 4;
  // How many times over a cheap expression may be computed.
  double max_recomputation = 4;
  // An expression is cheap if it has at most this many cheap ops in all,
  int max_cheap_chain = 6;
  // and reads at most this many times the bytes of its result, which leaves room for a bias or
  // mask.
  double max_cheap_traffic = 1.25;
  // Any elementwise op on floats of up to 32 bits is cheap, and not only a single instruction.
  bool has_cheap_float_functions = false;
};

struct FusionOptions {
  // Ops that the back end hands to a library, which needs their operands in memory. A library dot
  // can still add to an array, as an output fusion.
  std::function<bool(const Instruction&)> is_library_call;
  // The library dots that can add a vector to each row, in place of an array.
  std::function<bool(const Instruction&)> takes_bias;
  // Such a product takes in the cheap ops before it, and the elementwise ones after it.
  codegen::ProductTiling tiling;
  FusionCosts costs;
  // Attention whose scores have this many bytes becomes one output fusion. None does if it is
  // unset.
  std::optional<int64_t> min_score_bytes;
};

// Groups instructions into kernels: loop and input fusions around a root, several loop fusions into
// one with several outputs, and `add(dot, x)` into an output fusion. Needs layouts, and a
// flat call graph.
//
// It stays out of the way of updates in place. An update's target has a parameter of its own, and
// neither a small read of a buffer that is overwritten, nor a read of an update's target at another
// place, is fused into what follows it.
bool Fuse(Module& module, const FusionOptions& options = {});

}  // namespace hlov
