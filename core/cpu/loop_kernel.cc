#include "hlov/core/cpu/loop_kernel.h"

#include "hlov/core/codegen/scatter_emitter.h"
#include "hlov/core/kernel/vectorization.h"

namespace hlov::cpu {
namespace {

using codegen::Affine;
using codegen::Coordinates;
using codegen::EmitOptions;

// Arrays this small stay in scalar registers, where a store is forwarded to the next load at once.
constexpr int64_t kMaxUnrolledElements = 4;
// Enough pieces to share evenly among the threads of a large machine.
constexpr int64_t kWantedPieces = 64;

// True if every array in the kernel is a scalar, or is read at the offset that is written.
bool IsPointwise(Instruction& op, const Shape& space) {
  const auto matches_space = [&](const Instruction* each) {
    const Shape& shape = each->shape;
    return shape.is_tuple() || shape.rank() == 0 || SameElementOrder(shape, space);
  };
  const auto keeps_index = [](const Instruction* each) {
    if (each->Is(Opcode::kBroadcast)) return each->operand_shape(0).rank() == 0;
    return IsElementwise(each->opcode) || each->shape.is_scalar() || each->Is(Opcode::kParameter) ||
           each->Is(Opcode::kCopy) || each->Is(Opcode::kTuple);
  };
  const std::vector<Instruction*> body = codegen::InstructionsIn(op);
  return absl::c_all_of(op.operands, matches_space) && absl::c_all_of(body, matches_space) &&
         absl::c_all_of(body, keeps_index);
}

// How many vector registers each value takes. Their work is independent, which hides latency.
int RegistersPerValue(const Instruction& root, const EmitOptions& options) {
  // An accumulator is one long chain. With several arrays there are several chains already.
  if (codegen::IsFold(root)) return root.shape.is_tuple() ? 2 : 4;
  return options.vector_lanes < kAvx512Lanes ? 2 : 1;
}

int InnermostLanes(Instruction& op, int64_t extent, const EmitOptions& options) {
  for (const Instruction* inner : codegen::InstructionsIn(op)) {
    // Lanes do not nest, so they are left to the fold.
    if (codegen::FoldLaneDimension(*inner, options)) return 1;
  }
  return codegen::LanesFor(extent, options, RegistersPerValue(codegen::RootOf(op), options));
}

// Moves the minor dimensions into the flat loop: one, or as many as it takes to fill a register.
// Each lane's coordinates in them must be constants, or its reads would be gathers.
void ChooseInnerDimensions(IntList& major_to_minor, LoopPlan& plan) {
  const IntList sizes = Pick(plan.space.shape.dimensions(), major_to_minor);
  const int64_t lanes = plan.options.vector_lanes;
  size_t first = sizes.size() - 1;
  int64_t elements = sizes[first];
  while (first > 0 && elements < lanes && lanes % elements == 0) {
    --first;
    elements *= sizes[first];
  }
  if (elements % lanes != 0) first = sizes.size() - 1;
  plan.inner.assign(major_to_minor.begin() + first, major_to_minor.end());
  major_to_minor.resize(first);
}

// Takes dimensions from the outside until there are enough pieces.
void SplitIntoPieces(const IntList& major_to_minor, int64_t tiles, LoopPlan& plan) {
  for (const int64_t dimension : major_to_minor) {
    if (plan.pieces >= kWantedPieces && plan.pieces % tiles == 0) {
      plan.middle.push_back(dimension);
    } else {
      plan.outer.push_back(dimension);
      plan.pieces *= plan.space.shape.dimension(dimension);
    }
  }
}

LoopPlan FlatPlan(Instruction& op, LoopPlan plan, IntList dimensions, int64_t tiles) {
  const int64_t count = plan.space.shape.element_count();
  const int lanes = InnermostLanes(op, count / tiles, plan.options);
  const bool has_tails = tiles > 1 && count / tiles % lanes != 0;
  return {.kind = has_tails ? LoopPlan::Kind::kFlatInTiles : LoopPlan::Kind::kFlat,
          .options = plan.options,
          .space = std::move(plan.space),
          .inner = std::move(dimensions),
          .lanes = lanes,
          .pieces = has_tails ? tiles : CeilDiv(count, lanes)};
}

IntList Reversed(IntList list) {
  absl::c_reverse(list);
  return list;
}

}  // namespace

std::string LoopPlan::ToString() const {
  const auto sizes = [&](const IntList& dimensions) {
    return absl::StrCat("[", absl::StrJoin(Pick(space.shape.dimensions(), dimensions), ","), "]");
  };
  switch (kind) {
    case Kind::kScatter: return "scatter";
    case Kind::kUnrolled: return "unrolled";
    case Kind::kFlat:
    case Kind::kFlatInTiles:
      return absl::StrCat("flat loop over ", sizes(inner), " in ", lanes, " lanes");
    case Kind::kNested:
      return absl::StrCat("loops over ", sizes(outer), sizes(middle), sizes(inner), " in ", lanes,
                          " lanes");
  }
  HLOV_UNREACHABLE();
}

LoopPlan PlanLoops(Instruction& op, const EmitOptions& options, int64_t tiles) {
  const Instruction& root = codegen::RootOf(op);
  LoopPlan plan{.options = options};
  if (codegen::IsScatterLike(root)) {
    const std::optional<int64_t> slabs = codegen::SlabDimension(root);
    if (slabs) plan.pieces = root.shape.dimension(*slabs);
    return plan;
  }

  plan.space = codegen::IterationSpaceOf(op, plan.options);
  const std::optional<int64_t> scan = plan.space.scan_dimension;
  // In a scan along rows, lanes would lie across them and have to gather.
  if (scan && scan == codegen::MinorDimension(op.shape.leaf(0))) plan.options.vector_lanes = 1;

  const Shape& space = plan.space.shape;
  const int64_t count = space.element_count();
  const IntList dimensions = codegen::NonUnitDimensions(space, Sequence(space.rank()));
  const bool is_tiny = count <= kMaxUnrolledElements && tiles == 1 && !codegen::ContainsFold(op);
  if (count <= 1 || is_tiny) {
    plan.kind = LoopPlan::Kind::kUnrolled;
    plan.inner = dimensions;
    return plan;
  }
  if (dimensions.size() == 1 || (!root.Is(Opcode::kDynamicUpdateSlice) && IsPointwise(op, space)))
    return FlatPlan(op, plan, dimensions, tiles);

  plan.kind = LoopPlan::Kind::kNested;
  IntList others = dimensions;
  ChooseInnerDimensions(others, plan);
  SplitIntoPieces(others, tiles, plan);
  if (others.empty() || plan.pieces % tiles != 0) return FlatPlan(op, plan, dimensions, tiles);
  plan.lanes = InnermostLanes(op, Product(Pick(space.dimensions(), plan.inner)), plan.options);
  return plan;
}

void EmitLoopPiece(codegen::KernelBody& body, const LoopPlan& plan, const Affine& piece) {
  codegen::LoopNest& nest = body.emitter().nest();
  if (plan.kind == LoopPlan::Kind::kScatter) {
    codegen::ScatterEmitter(body).EmitSlab(codegen::SlabDimension(body.root()), piece);
    return;
  }
  const IntList& sizes = plan.space.shape.dimensions();
  if (plan.kind == LoopPlan::Kind::kUnrolled) {
    nest.ForEach(sizes, {.dimensions = plan.inner, .unroll = true},
                 [&](const Coordinates& at) { body.EmitIteration(plan.space, at); });
    return;
  }

  const auto emit_offset = [&](Coordinates at, const Affine& offset) {
    const Coordinates inner = nest.indices().Delinearize(offset, sizes, Reversed(plan.inner));
    for (const int64_t d : plan.inner) at[d] = inner[d];
    body.EmitIteration(plan.space, at);
  };
  const auto emit_run = [&](const Coordinates& at, const Affine& first, int64_t count) {
    nest.For(CeilDiv(count, plan.lanes), [&](const Affine& vector) {
      nest.InLanes(vector, plan.lanes, count, [&](const Affine& i) { emit_offset(at, first + i); });
    });
  };
  const int64_t inner_count = Product(Pick(sizes, plan.inner));
  const Coordinates origin(sizes.size());
  if (plan.kind == LoopPlan::Kind::kFlat) {
    nest.InLanes(piece, plan.lanes, inner_count, [&](const Affine& i) { emit_offset(origin, i); });
  } else if (plan.kind == LoopPlan::Kind::kFlatInTiles) {
    const int64_t tile = inner_count / plan.pieces;
    emit_run(origin, piece * tile, tile);
  } else {
    const Coordinates outer = nest.indices().Delinearize(piece, sizes, Reversed(plan.outer));
    nest.ForEach(sizes, {.dimensions = plan.middle}, outer,
                 [&](const Coordinates& at) { emit_run(at, /*first=*/0, inner_count); });
  }
}

}  // namespace hlov::cpu
