// Collectives between the threads of a run. The devices show each other the addresses of their
// operands, each copies what it is to get, and none goes on until all have.
#include <cstring>

#include "hlov/core/runtime/routines.h"

namespace hlov {
namespace {

// An array is rows of this many bytes, each of which holds all of the collective's dimension.
int64_t RowBytes(const Shape& shape, int64_t dimension) {
  const IntSpan inner = IntSpan(shape.dimensions()).subspan(std::max<int64_t>(dimension, 0));
  return Product(inner) * ByteWidth(shape.type());
}

void CopyResult(const ExchangeSpec& spec, int64_t device, int leaf, std::byte* result,
                absl::Span<const DeviceThread::Gift> addresses_by_member) {
  const Collective& collective = spec.collective;
  const Shape piece = collective.PieceShape(device, leaf);
  if (piece.byte_size() == 0) return;
  const std::vector<Collective::Source> sources = collective.SourcesOf(device, leaf);
  if (sources.empty()) std::memset(result, 0, piece.byte_size());

  const Shape& operand = collective.operands.leaf(leaf);
  const int64_t piece_row = RowBytes(piece, collective.dimension);
  const int64_t operand_row = RowBytes(operand, collective.dimension);
  const int64_t start = RowMajorOffset(collective.PieceStart(device, leaf), operand.dimensions()) *
                        ByteWidth(piece.type());
  for (int64_t number = 0; number < std::ssize(sources); ++number) {
    const int64_t member = PositionOf(collective.GroupOf(device), sources[number].device);
    const auto* theirs = static_cast<void* const*>(addresses_by_member[member].get());
    const auto* source =
        static_cast<const std::byte*>(theirs[spec.first_operand + sources[number].operand]);
    for (int64_t row = 0; row < piece.byte_size() / piece_row; ++row) {
      std::memcpy(result + (row * std::ssize(sources) + number) * piece_row,
                  source + start + row * operand_row, piece_row);
    }
  }
}

}  // namespace

absl::StatusOr<Routine> MakeRoutine(const ExchangeSpec& spec) {
  return [spec, kind = spec.collective.Kind()](void* const* addresses, const RunOptions& options) {
    const DeviceThread& device = *options.device;
    const DeviceThread::Meeting meeting{.kind = kind,
                                        .members = spec.collective.GroupOf(device.number()),
                                        .place = spec.instruction};
    // The second meeting keeps the addresses alive, so this need not own them.
    const DeviceThread::Gift own(DeviceThread::Gift(), addresses);
    HLOV_ASSIGN_OR_RETURN(const std::vector<DeviceThread::Gift> all, device.Meet(meeting, own));
    for (int leaf = 0; leaf < spec.collective.operands.leaf_count(); ++leaf)
      CopyResult(spec, device.number(), leaf,
                 static_cast<std::byte*>(addresses[spec.first_result + leaf]), all);
    return device.Meet(meeting, nullptr).status();
  };
}

absl::StatusOr<Routine> MakeRoutine(const DeviceIdSpec& spec) {
  return [spec](void* const* addresses, const RunOptions& options) {
    *static_cast<uint32_t*>(addresses[0]) = spec.by_device[options.device->number()];
    return absl::OkStatus();
  };
}

}  // namespace hlov
