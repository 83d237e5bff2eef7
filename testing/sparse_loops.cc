#include "hlov/testing/sparse_loops.h"

#include <absl/strings/str_replace.h>

#include "hlov/testing/modules.h"

namespace hlov {
namespace {

constexpr const char* kReadAfterUpdate = R"(
  updated = dynamic-update-slice(a, add(b, b), i)
  old = dynamic-slice(a, next), dynamic_slice_sizes={4}
  new = dynamic-slice(updated, next), dynamic_slice_sizes={4}
  ROOT r = tuple(next, updated, add(b, subtract(old, new))))";

constexpr const char* kBranches = R"(
  keep {
    input = (s32[SIZE], s32[]) parameter(0)
    ROOT carry = get-tuple-element(input), index=0
  }
  change {
    input = (s32[SIZE], s32[]) parameter(0)
    carry = get-tuple-element(input), index=0
    at = get-tuple-element(input), index=1
    old = dynamic-slice(carry, at), dynamic_slice_sizes={4}
    ROOT updated = dynamic-update-slice(carry, not(old), at)
  })";

constexpr const char* kUpdateInBranch = R"(
  updated = conditional(and(i, s32[] constant(1)), tuple(a, i), tuple(a, i)), branch_computations={keep, change}
  old = dynamic-slice(a, i), dynamic_slice_sizes={4}
  new = dynamic-slice(updated, i), dynamic_slice_sizes={4}
  ROOT r = tuple(next, updated, add(b, subtract(old, new))))";

constexpr const char* kInnerBody = R"(
  old = dynamic-slice(a, add(b, i)), dynamic_slice_sizes={4}
  ROOT r = tuple(next, dynamic-update-slice(a, not(old), b), b))";

constexpr const char* kUpdateInInnerLoop = R"(
  inner = while(tuple(s32[] constant(0), a, i)), condition=test_inner, body=body_inner
  updated = get-tuple-element(inner), index=1
  old = dynamic-slice(a, i), dynamic_slice_sizes={4}
  new = dynamic-slice(updated, i), dynamic_slice_sizes={4}
  ROOT r = tuple(next, updated, add(b, subtract(old, new))))";

const char* BodyOf(SparseLoop kind) {
  switch (kind) {
    case SparseLoop::kReadAfterUpdate: return kReadAfterUpdate;
    case SparseLoop::kUpdateInBranch: return kUpdateInBranch;
    case SparseLoop::kUpdateInInnerLoop: return kUpdateInInnerLoop;
  }
  HLOV_UNREACHABLE();
}

}  // namespace

std::string SparseLoopText(SparseLoop kind, int64_t size, int64_t trips) {
  const std::string text =
      absl::StrCat("HloModule sparse, input_output_alias={ {1}: (0, {}, may-alias) }", kBranches,
                   Loop({"s32[SIZE]", "s32[]"}, kInnerBody, /*trips=*/3, "_inner"),
                   Loop({"s32[SIZE]", "s32[4]"}, BodyOf(kind), trips), R"(
    ENTRY main {
      initial = tuple(s32[] constant(0), s32[SIZE] parameter(0), s32[4] parameter(1))
      ROOT loop = while(initial), condition=test, body=body
    })");
  return absl::StrReplaceAll(text, {{"SIZE", absl::StrCat(size)}});
}

}  // namespace hlov
