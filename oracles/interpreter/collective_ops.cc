#include "hlov/oracles/interpreter/collective_ops.h"

#include "hlov/core/ir/async.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/interpreter/leaves.h"

namespace hlov {
namespace {

// Copies the block of these sizes at `from` in `source` to `to` in `target`.
void CopyBlock(const Literal& source, IntSpan from, Literal& target, IntSpan to, IntSpan sizes) {
  ForEachIndex(sizes, [&](const IntList& step) {
    IntList read = step;
    IntList written = step;
    for (size_t i = 0; i < step.size(); ++i) {
      read[i] += from[i];
      written[i] += to[i];
    }
    target.CopyElement(RowMajorOffset(written, target.shape().dimensions()), source,
                       RowMajorOffset(read, source.shape().dimensions()));
  });
}

Literal Reduce(const Computation& reducer, const Leaves& pieces, Applier& applier) {
  Literal total = pieces[0];
  for (const Literal& piece : absl::MakeConstSpan(pieces).subspan(1)) {
    for (int64_t i = 0; i < total.size(); ++i)
      total.CopyElement(i, applier.Apply(reducer, {total.ScalarAt(i), piece.ScalarAt(i)})[0], 0);
  }
  return total;
}

// Zeros if there are no pieces.
Literal Join(const Shape& shape, const Leaves& pieces, int64_t dimension) {
  if (pieces.size() == 1) return pieces[0];
  Literal whole(shape);
  const IntList origin(shape.rank());
  IntList start = origin;
  for (const Literal& piece : pieces) {
    CopyBlock(piece, origin, whole, start, piece.shape().dimensions());
    start[dimension] += piece.shape().dimension(dimension);
  }
  return whole;
}

}  // namespace

absl::StatusOr<Leaves> EvaluateCollective(const Instruction& op, const Collective& collective,
                                          LeafSpan operands, const DeviceThread* device,
                                          Applier& applier) {
  const int64_t self = device ? device->number() : 0;
  const IntList& group = collective.GroupOf(self);
  std::vector<DeviceThread::Gift> gifts = {std::make_shared<Leaves>(CopyLeaves(operands))};
  for (int leaf = 0; leaf < std::ssize(operands); ++leaf) {
    if (!operands[leaf].shape().Compatible(collective.operands.leaf(leaf)))
      return Unsupported("hlov cannot run a collective on dynamic sizes");
  }
  if (group.size() > 1) {
    if (!device) return Unsupported("it needs other devices");
    const std::string kind = collective.Kind();
    const std::string place = Describe(op);
    HLOV_ASSIGN_OR_RETURN(gifts,
                          device->Meet({.kind = kind, .members = group, .place = place}, gifts[0]));
  }

  const Shape shape = IsStart(op) ? InFlight(op).result : op.shape;
  Leaves results;
  for (int leaf = 0; leaf < shape.leaf_count(); ++leaf) {
    Leaves pieces;
    for (const auto& [source, operand] : collective.SourcesOf(self, leaf)) {
      const auto* theirs = static_cast<const Leaves*>(gifts[PositionOf(group, source)].get());
      Literal& piece = pieces.emplace_back(collective.PieceShape(self, operand));
      CopyBlock((*theirs)[operand], collective.PieceStart(self, operand), piece,
                IntList(piece.shape().rank()), piece.shape().dimensions());
    }
    results.push_back(collective.reduces() ? Reduce(*op.callee(), pieces, applier)
                                           : Join(shape.leaf(leaf), pieces, collective.dimension));
  }
  return results;
}

}  // namespace hlov
