#pragma once

#include "hlov/core/base/status.h"
#include "hlov/core/ir/literal.h"

namespace hlov {

// An array in memory, laid out as its shape says.
struct BufferView {
  Shape shape;
  std::byte* data = nullptr;
};

// The world outside a running module. The interpreters and compiled code reach it only through
// this.
class Host {
 public:
  virtual ~Host() = default;

  virtual absl::StatusOr<Leaves> Infeed(const Shape& shape) = 0;
  virtual absl::Status Outfeed(Leaves data) = 0;
  virtual absl::Status Send(int64_t channel, Leaves data) = 0;
  virtual absl::StatusOr<Leaves> Receive(int64_t channel, const Shape& shape) = 0;
  // Operands and results come as their array leaves. A result that aliases an operand has the same
  // `data`; the function must leave every other operand as it is.
  virtual absl::Status CustomCall(absl::string_view target, absl::Span<const BufferView> operands,
                                  absl::Span<const BufferView> results) = 0;
};

// The error for an op that reaches outside when there is no host. `target` is that of a custom
// call.
inline absl::Status NeedsHost(absl::string_view target) {
  return Unsupported(
      target.empty() ? "it"
                     : absl::StrCat("hlov has no function for the custom call ", target, ", so it"),
      " needs a host, which only a caller of the library can give");
}

}  // namespace hlov
