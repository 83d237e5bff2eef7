#include "hlov/core/codegen/guarded_index.h"

#include "hlov/core/codegen/lanes.h"

namespace hlov::codegen {

int GuardedIndex::depth() const {
  int depth = guard.depth;
  for (const Affine& coordinate : coordinates) depth = std::max(depth, coordinate.depth());
  return depth;
}

GuardedIndex GuardedIndex::WithCoordinates(Coordinates others) const {
  const bool needs_guard =
      guard.forbids_reads ||
      absl::c_any_of(others, [](const Affine& coordinate) { return coordinate.guarded; });
  return {.coordinates = std::move(others), .guard = needs_guard ? guard : Guard{}};
}

std::optional<Affine> BoundsChecker::Restrict(const Affine& coordinate, int64_t size, Guard& guard,
                                              llvm::Value*& inside) const {
  if (size == 0 || coordinate.max < 0 || coordinate.min >= size) return std::nullopt;
  if (coordinate.min >= 0 && coordinate.max < size) return coordinate;

  llvm::Value* in_range = nest_.indices().IsInRange(coordinate, size);
  inside = And(nest_.builder(), inside, in_range);

  const bool forbids_reads = unneeded_reads_ == UnneededReads::kForbidden;
  if (coordinate.per_lane() || forbids_reads) {
    guard.depth = std::max(guard.depth, coordinate.depth());
    guard.forbids_reads = forbids_reads;
    nest_.scopes().HoistTo(guard.depth,
                           [&] { guard.value = And(nest_.builder(), guard.value, in_range); });
  }
  if (!coordinate.per_lane()) return nest_.indices().ForceInRange(coordinate, size);
  Affine guarded = coordinate;
  guarded.guarded = true;
  return guarded.Within(0, size - 1);
}

}  // namespace hlov::codegen
