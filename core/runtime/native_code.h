// Machine code for the host in a form that loads without LLVM.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "hlov/core/base/status.h"

namespace hlov {

using Bytes = std::vector<uint8_t>;

// Linked, and independent of its address but for a few pointers. It has no writable data.
struct NativeCode {
  // The eight bytes at `offset` become the address of `symbol`, or of the image if that is empty,
  // plus `addend`.
  struct Pointer {
    int64_t offset;
    std::string symbol;
    int64_t addend;
  };

  std::string architecture;
  // Those of HostFeatures() that the code may use.
  std::vector<std::string> features;
  Bytes image;
  std::vector<Pointer> pointers;
  // Offsets by name.
  std::map<std::string, int64_t> functions;
};

absl::string_view HostArchitecture();
// The optional parts of the instruction set that generated code uses, under LLVM's names, and
// whether this processor has each.
const std::map<std::string, bool>& HostFeatures();

// Gives the address of the image in executable memory. Symbols not in `provided` come from the
// libraries of the process.
absl::StatusOr<std::shared_ptr<std::byte>> LoadNativeCode(
    const NativeCode& code, const std::map<std::string, void*>& provided);

}  // namespace hlov
