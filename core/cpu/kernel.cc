#include "hlov/core/cpu/kernel.h"

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/analysis/in_place.h"
#include "hlov/core/ir/verifier.h"

namespace hlov::cpu {
namespace {

using codegen::Affine;
using codegen::ArrayRef;
using codegen::Coordinates;
using codegen::Element;
using codegen::Elements;
using codegen::Index;

// Arrays this small stay in scalar registers, where a store is forwarded to the next load at once.
constexpr int64_t kMaxUnrolledElements = 4;
// Enough pieces to share evenly among the threads of a large machine.
constexpr int64_t kWantedPieces = 64;

std::vector<Instruction*> Body(Instruction& op) {
  return op.Is(Opcode::kFusion) ? op.callee()->instructions() : std::vector{&op};
}

bool IsFold(const Instruction& op) {
  return op.Is(Opcode::kReduce) || op.Is(Opcode::kReduceWindow) || op.Is(Opcode::kDot) ||
         op.Is(Opcode::kConvolution);
}

double WorkOf(const Instruction& op) {
  if (op.operands.empty() || op.shape.leaf_count() == 0) return 0;
  auto work = static_cast<double>(op.shape.leaf(0).element_count());
  for (const WindowDimension& dimension : op[attr::kWindow])
    work *= static_cast<double>(dimension.size);
  switch (op.opcode) {
    case Opcode::kDynamicUpdateSlice:
      return static_cast<double>(op.operand_shape(1).element_count());
    case Opcode::kReduce:
      return static_cast<double>(op.operand_shape(0).element_count()) * op.callee()->size();
    case Opcode::kDot:
      return work * static_cast<double>(Product(
                        Pick(op.operand_shape(0).dimensions(), op[attr::kLhsContractingDims])));
    case Opcode::kConvolution:
      return work *
             static_cast<double>(op.operand_shape(1).dimension(op[attr::kDimLabels].kernel[1]));
    case Opcode::kAcos:
    case Opcode::kAcosh:
    case Opcode::kAsin:
    case Opcode::kAsinh:
    case Opcode::kAtanh:
    case Opcode::kCosh:
    case Opcode::kSinh:
    case Opcode::kAtan2:
    case Opcode::kCbrt:
    case Opcode::kCos:
    case Opcode::kErf:
    case Opcode::kExpm1:
    case Opcode::kLog1p:
    case Opcode::kPower:
    case Opcode::kSin:
    case Opcode::kTan: return 100 * work;
    case Opcode::kDivide:
    case Opcode::kExp:
    case Opcode::kGather:
    case Opcode::kLog:
    case Opcode::kLogistic:
    case Opcode::kRemainder:
    case Opcode::kRsqrt:
    case Opcode::kSqrt:
    case Opcode::kTanh: return 10 * work;
    default: return work;
  }
}

// True if every array in the kernel is a scalar, or is read at the offset that is written.
bool IsPointwise(Instruction& op, const Shape& space) {
  const auto fits = [&](const Instruction* each) {
    return each->shape.is_tuple() || each->shape.rank() == 0 ||
           SameElementOrder(each->shape, space);
  };
  return absl::c_all_of(op.operands, fits) &&
         absl::c_all_of(Body(op), [&](const Instruction* inner) {
           return fits(inner) &&
                  (IsElementwise(inner->opcode) || inner->shape.is_scalar() ||
                   inner->Is(Opcode::kParameter) || inner->Is(Opcode::kCopy) ||
                   inner->Is(Opcode::kTuple) ||
                   (inner->Is(Opcode::kBroadcast) && inner->operand_shape(0).rank() == 0));
         });
}

// The dimensions among `wanted` that have more than one element, from major to minor in `shape`.
IntList LongDimensions(const Shape& shape, IntSpan wanted) {
  IntList order;
  for (const int64_t d : shape.minor_to_major()) {
    if (shape.dimension(d) != 1 && Contains(wanted, d)) order.insert(order.begin(), d);
  }
  return order;
}

absl::Status CheckElementForm(const Instruction& op) {
  if (!codegen::HasElementForm(op) && !op.Is(Opcode::kParameter) && !op.Is(Opcode::kTuple) &&
      !op.Is(Opcode::kCopy) && !op.Is(Opcode::kGetTupleElement) && !op.Is(Opcode::kOptBarrier)) {
    return Unsupported(Describe(op), ": the CPU back end cannot run this op here");
  }
  for (const Computation* callee : op.callees) HLOV_RETURN_IF_ERROR(CheckApplied(*callee));
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckApplied(const Computation& computation) {
  for (const Instruction* op : computation.instructions())
    HLOV_RETURN_IF_ERROR(CheckElementForm(*op));
  return absl::OkStatus();
}

bool InvolvesComplex(const Instruction& op) {
  const auto complex = [](const Instruction* each) {
    return absl::c_any_of(each->shape.leaves(),
                          [](const Shape& leaf) { return IsComplex(leaf.type()); });
  };
  return complex(&op) || absl::c_any_of(op.operands, complex) ||
         absl::c_any_of(op.callees, [](const Computation* callee) {
           return absl::c_any_of(callee->instructions(),
                                 [](const Instruction* inner) { return InvolvesComplex(*inner); });
         });
}

absl::StatusOr<Kernel> Kernel::For(Instruction& op, codegen::EmitOptions options) {
  Kernel kernel(op);
  const Instruction& root = *kernel.root_;
  const bool sequential = root.Is(Opcode::kScatter) || root.Is(Opcode::kSelectAndScatter);
  for (const Instruction* inner : Body(op)) {
    kernel.work_ += WorkOf(*inner);
    if (inner != &root || !sequential) HLOV_RETURN_IF_ERROR(CheckElementForm(*inner));
  }
  for (const Computation* callee : root.callees) HLOV_RETURN_IF_ERROR(CheckApplied(*callee));
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
    const bool updates = root.Is(Opcode::kScatter) || root.Is(Opcode::kDynamicUpdateSlice);
    if (UpdateBehind(op, leaf) != (updates ? &root : nullptr) ||
        op.shape.leaf(leaf).dimensions() != op.shape.leaf(0).dimensions()) {
      return Unsupported(Describe(op), ": the CPU back end cannot run a fusion of this form");
    }
  }
  if (InvolvesComplex(op)) options.vector_lanes = 1;
  kernel.options_ = options;
  if (!sequential) kernel.PlanLoops();
  return kernel;
}

void Kernel::PlanLoops() {
  space_ = op_->shape.leaf(0);
  if (root_->Is(Opcode::kDynamicUpdateSlice))
    space_ = root_->operand_shape(1).WithLayout(space_.minor_to_major());
  IntList order = LongDimensions(space_, Sequence(space_.rank()));
  const std::vector<Instruction*> body = Body(*op_);
  const bool folds = absl::c_any_of(body, [](const Instruction* each) { return IsFold(*each); });
  const bool lanes_inside = absl::c_any_of(
      body, [&](const Instruction* each) { return codegen::FoldsAcrossLanes(*each, options_); });
  if (order.empty() || space_.element_count() == 0 ||
      (space_.element_count() <= kMaxUnrolledElements && !folds)) {
    inner_ = {order, 1, /*unroll=*/true};
    return;
  }
  flat_ = !root_->Is(Opcode::kDynamicUpdateSlice) && IsPointwise(*op_, space_);
  const int64_t extent = flat_ ? space_.element_count() : space_.dimension(order.back());
  // Several registers for each sum hide the latency of adding to one.
  const int registers = !IsFold(*root_) ? 1 : root_->shape.is_tuple() ? 2 : 4;
  inner_.lanes = lanes_inside ? 1 : codegen::LanesFor(extent, options_, registers);
  if (flat_ || order.size() == 1) {
    inner_.dimensions = {order.back()};
    pieces_ = CeilDiv(extent, inner_.lanes);
    return;
  }
  while (order.size() > 1 && pieces_ < kWantedPieces) {
    pieces_ *= space_.dimension(order[0]);
    outer_.insert(outer_.begin(), order[0]);
    order.erase(order.begin());
  }
  inner_.dimensions = order;
}

void Kernel::EmitLoops(codegen::ElementEmitter& emitter, absl::Span<const ArrayRef> results,
                       llvm::Value* begin, llvm::Value* end) const {
  if (space_.element_count() == 0) return;
  codegen::LoopNest& nest = emitter.nest();
  const bool update = root_->Is(Opcode::kDynamicUpdateSlice);
  const Coordinates start = update ? emitter.WindowStart(*root_) : Coordinates(space_.rank());
  const auto iteration = [&](const Coordinates& at) {
    Elements values;
    for (int leaf = 0; leaf < std::ssize(results); ++leaf)
      values.push_back(emitter.Emit({update ? root_->operand(1) : root_, leaf}, {at}));
    Index target{at};
    absl::c_transform(at, start, target.coordinates.begin(), std::plus());
    for (size_t leaf = 0; leaf < results.size(); ++leaf)
      Store(nest, results[leaf], target, values[leaf]);
  };
  const IntList& sizes = space_.dimensions();
  if (inner_.unroll) return nest.ForEach(sizes, inner_, Coordinates(sizes.size()), iteration);
  nest.For(begin, end, pieces_, [&](const Affine& piece) {
    if (!outer_.empty())
      return nest.ForEach(sizes, inner_, nest.Delinearize(piece, sizes, outer_), iteration);
    nest.InLanes(piece, inner_.lanes, space_.element_count(), [&](const Affine& offset) {
      iteration(nest.Delinearize(offset, sizes, space_.minor_to_major()));
    });
  });
}

void Kernel::EmitScatter(codegen::ElementEmitter& emitter,
                         absl::Span<const ArrayRef> results) const {
  codegen::LoopNest& nest = emitter.nest();
  const IndexedWindows windows(*root_);
  const IntList& sizes = root_->operands.back()->shape.dimensions();
  if (Product(sizes) == 0) return;
  // The elements of one window are distinct, so they may go in any order and in lanes.
  codegen::LoopOrder within;
  for (const int64_t d : LongDimensions(results[0].shape, windows.operand_window)) {
    const int64_t followed = windows.window[PositionOf(windows.operand_window, d)];
    if (sizes[followed] > 1) within.dimensions.push_back(followed);
  }
  if (!within.dimensions.empty())
    within.lanes = codegen::LanesFor(sizes[within.dimensions.back()], options_);

  nest.ForEach(sizes, {windows.batch}, Coordinates(sizes.size()), [&](const Coordinates& which) {
    llvm::Value* inside = nullptr;
    const Coordinates start = emitter.WindowStart(*root_, windows, {which}, inside);
    nest.If(inside, [&] {
      nest.ForEach(sizes, within, which, [&](const Coordinates& at) {
        Index target{start};
        for (size_t i = 0; i < windows.window.size(); ++i) {
          Affine& coordinate = target.coordinates[windows.operand_window[i]];
          coordinate = coordinate + at[windows.window[i]];
        }
        Elements arguments;
        for (const ArrayRef& result : results) arguments.push_back(Load(nest, result, target));
        for (size_t i = 0; i < results.size(); ++i) {
          arguments.push_back(emitter.Emit({root_->operands[results.size() + 1 + i], 0}, {at}));
        }
        const Elements combined = emitter.Apply(*root_->callee(), arguments);
        for (size_t i = 0; i < results.size(); ++i) Store(nest, results[i], target, combined[i]);
      });
    });
  });
}

void Kernel::EmitSelectAndScatter(codegen::ElementEmitter& emitter, const ArrayRef& result) const {
  codegen::LoopNest& nest = emitter.nest();
  llvm::IRBuilderBase& b = nest.builder();
  const Shape& shape = result.shape;
  const Coordinates origin(shape.rank());
  const ArrayRef flat{result.address, Shape::Array(shape.type(), {shape.element_count()})};
  nest.ForEach(flat.shape.dimensions(), {{0}, codegen::LanesFor(shape.element_count(), options_)},
               {0}, [&](const Coordinates& at) {
                 Store(nest, flat, {at}, emitter.Emit({root_->operand(2), 0}, {}));
               });

  const Window& window = (*root_)[attr::kWindow];
  IntList taps;
  for (const WindowDimension& dimension : window) taps.push_back(dimension.size);
  const codegen::LoopOrder in_order{Sequence(shape.rank())};
  const codegen::Variable best(nest, shape.type(), 1);
  // The offset of the best element so far, or -1.
  const codegen::Variable place(nest, ElementType::kS64, 1);
  nest.ForEach(
      root_->operand_shape(1).dimensions(), in_order, origin, [&](const Coordinates& position) {
        best.Set(emitter.Emit({root_->operand(2), 0}, {}));
        place.Set({b.getInt64(-1)});
        nest.ForEach(taps, in_order, origin, [&](const Coordinates& tap) {
          llvm::Value* inside = nullptr;
          const std::optional<Index> index =
              emitter.Tap(window, shape.dimensions(), {position}, tap, inside);
          if (!index) return;
          const Element next = emitter.Emit({root_->operand(0), 0}, *index);
          llvm::Value* keep = emitter.Apply(*root_->callees[0], {best.Get(), next})[0].value;
          nest.If(
              nest.And(inside, b.CreateNot(b.CreateAnd(keep, b.CreateIsNotNeg(place.Get().value)))),
              [&] {
                best.Set(next);
                place.Set({nest.ValueOf(nest.Linearize(index->coordinates, shape.dimensions(),
                                                       shape.minor_to_major()))});
              });
        });
        nest.If(b.CreateIsNotNeg(place.Get().value), [&] {
          const Index target{
              {nest.Opaque(place.Get().value, shape.element_count() - 1, nest.depth())}};
          const Elements arguments = {Load(nest, flat, target),
                                      emitter.Emit({root_->operand(1), 0}, {position})};
          Store(nest, flat, target, emitter.Apply(*root_->callees[1], arguments)[0]);
        });
      });
}

void Kernel::Emit(llvm::IRBuilderBase& builder, AddressOf address_of, llvm::Value* begin,
                  llvm::Value* end) const {
  codegen::LoopNest nest(builder);
  codegen::ElementEmitter emitter(nest, options_);
  for (int i = 0; i < op_->operand_count(); ++i) {
    Instruction* input = op_->Is(Opcode::kFusion) ? op_->callee()->parameter(i) : op_->operand(i);
    for (int leaf = 0; leaf < input->shape.leaf_count(); ++leaf) {
      emitter.Bind({input, leaf},
                   {address_of({op_->operand(i), leaf}), op_->operand_shape(i).leaf(leaf)});
    }
  }
  std::vector<ArrayRef> results;
  for (int leaf = 0; leaf < op_->shape.leaf_count(); ++leaf)
    results.push_back({address_of({op_, leaf}), op_->shape.leaf(leaf)});
  if (root_->Is(Opcode::kScatter)) return EmitScatter(emitter, results);
  if (root_->Is(Opcode::kSelectAndScatter)) return EmitSelectAndScatter(emitter, results[0]);
  EmitLoops(emitter, results, begin, end);
}

}  // namespace hlov::cpu
