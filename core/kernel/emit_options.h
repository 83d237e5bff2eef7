// What the shared emitters need to know of the machine and of the user's wishes.
#pragma once

#include <cstdint>

namespace hlov::codegen {

// Whether a pad, a concatenate or a window may read an element that it then drops.
enum class UnneededReads : uint8_t {
  // That saves a branch.
  kAllowed,
  // For a kernel in which another thread may be writing that element, so that the read is a race.
  kForbidden,
};

struct EmitOptions {
  // No FMA, no approximations, and float sums in the interpreter's order.
  bool strict_float = false;
  // How many f32 fit in a vector register. With 1, nothing is vectorized.
  int vector_lanes = 1;
  // Complex functions are written out in real ones. Otherwise they call the runtime, which gives
  // the interpreter's bits, but takes no vectors and is out of a GPU's reach.
  bool inline_complex = false;
  // The widest vectors that glibc's libmvec may be called with. If zero, the target has no libmvec.
  int math_vector_bytes = 0;
  UnneededReads unneeded_reads = UnneededReads::kAllowed;
};

}  // namespace hlov::codegen
