#include "hlov/oracles/memory/element_order.h"

#include "hlov/core/ir/op_views.h"
#include "hlov/oracles/interpreter/index_maps.h"
#include "hlov/oracles/memory/footprint.h"
#include "hlov/oracles/memory/stages_in_order.h"
#include "hlov/oracles/memory/xla_gpu_kernels.h"

namespace hlov {
namespace {

// One iteration's share in one leaf of the result.
struct Iteration {
  IterationId id;
  ByteRange written;
  // What it computes, for Footprint to trace.
  std::vector<ArrayPart> needed;
};

using IterationVisitor = absl::FunctionRef<void(const Iteration&)>;

ByteRange BytesOfElement(const ByteRange& array, const Shape& shape, IntSpan index) {
  const int64_t begin = array.begin + ByteOffset(shape, index);
  return {.block = array.block, .begin = begin, .end = begin + ByteWidth(shape.type())};
}

// True if this overwrite of the op's is safe, or taken to be, without a look at the iterations.
bool IsExemptOverwrite(const Instruction& op, const Overwrite& overwrite) {
  // A nested update is not followed. It keeps the module from being proved.
  if (op.Is(Opcode::kFusion)) return overwrite.is_nested;
  // An update needs its target, and a custom call is trusted with what it declares.
  return overwrite.update != nullptr || Family(op.opcode) == OpFamily::kEffect;
}

// A sort permutes each array where it is, and the two solvers turn a matrix into their result.
bool TransformsInPlace(Instruction& op, int leaf, int operand, const MemoryMap& memory) {
  const bool is_transformed = (op.Is(Opcode::kSort) && operand == leaf) ||
                              op.Is(Opcode::kCholesky) ||
                              (op.Is(Opcode::kTriangularSolve) && operand == 1);
  if (!is_transformed) return false;
  const Position input{op.operand(operand), 0};
  return memory[input] == memory[{&op, leaf}] &&
         SameElementOrder(input.shape(), op.shape.leaf(leaf));
}

// Some kernels promise more about their order than a set of iterations does.
bool KernelWorksInPlace(Instruction& op, int leaf, int operand, const MemoryMap& memory) {
  if (!op.Is(Opcode::kFusion) || !op.operand_shape(operand).is_array()) return false;
  if (memory[{op.operand(operand), 0}] != memory[{&op, leaf}]) return false;
  return op.parent->module().is_for_xla_gpu ? XlaGpuKernelWorksInPlace(op, leaf, operand)
                                            : StagesWorkInPlace(op, leaf, operand);
}

class ConflictFinder {
 public:
  ConflictFinder(Instruction& op, const MemoryMap& memory, const Footprint& footprint,
                 absl::Span<const OperandOverlap> overlaps)
      : op_(op), memory_(memory), footprint_(footprint), overlaps_(overlaps) {}

  std::optional<std::string> Find() {
    ForEachIteration([&](const Iteration& iteration) { NoteWrites(iteration); });
    std::optional<std::string> conflict;
    ForEachIteration([&](const Iteration& iteration) {
      if (!conflict) conflict = CheckReads(iteration);
    });
    return conflict;
  }

 private:
  // A block, and an offset in it.
  using Address = std::pair<int, int64_t>;

  void ForEachIteration(IterationVisitor visit) const {
    for (int leaf = 0; leaf < op_.shape.leaf_count(); ++leaf) {
      const ByteRange result = memory_[{&op_, leaf}];
      const Instruction* update = UpdateThatWrites(op_, leaf);
      if (update == nullptr) {
        VisitResultElements(leaf, result, visit);
      } else if (update->Is(Opcode::kScatter)) {
        VisitScatterUpdates(*update, result, visit);
      } else {
        VisitSliceUpdates(*update, result, visit);
      }
    }
  }

  void VisitResultElements(int leaf, const ByteRange& result, IterationVisitor visit) const {
    const Shape& shape = op_.shape.leaf(leaf);
    const IntList& sizes = shape.dimensions();
    const Position computed{op_.Is(Opcode::kFusion) ? op_.callee()->root() : &op_, leaf};
    ForEachIndex(sizes, [&](const IntList& index) {
      visit({.id = InKernelOf(op_, {.dimensions = sizes, .index = index}, shape, index),
             .written = BytesOfElement(result, shape, index),
             .needed = {{.position = computed, .offset = RowMajorOffset(index, sizes)}}});
    });
  }

  // Any update may land anywhere, so two of them stand for all.
  static void VisitScatterUpdates(const Instruction& scatter, const ByteRange& result,
                                  IterationVisitor visit) {
    const IntList& sizes = scatter.operands.back()->shape.dimensions();
    Iteration iteration{.id = {.dimensions = sizes}, .written = result};
    const auto indices_and_updates =
        absl::MakeConstSpan(scatter.operands).subspan(VariadicCount(scatter));
    AppendWholeArrays(indices_and_updates, iteration.needed);
    const int64_t count = std::min<int64_t>(Product(sizes), 2);
    for (int64_t i = 0; i < count; ++i) {
      iteration.id.index = RowMajorIndex(i, sizes);
      visit(iteration);
    }
  }

  void VisitSliceUpdates(const Instruction& update, const ByteRange& result,
                         IterationVisitor visit) const {
    const IntList starts = ClampedStarts(update, footprint_.OperandValues(update));
    const Position patch{update.operand(1), 0};
    const IntList& sizes = patch.shape().dimensions();
    const auto start_operands = absl::MakeConstSpan(update.operands).subspan(2);
    ForEachIndex(sizes, [&](const IntList& index) {
      IntList target = index;
      for (size_t d = 0; d < target.size(); ++d) target[d] += starts[d];
      Iteration iteration{
          .id = InKernelOf(op_, {.dimensions = sizes, .index = index}, update.shape, target),
          .written = BytesOfElement(result, update.shape, target),
          .needed = {{.position = patch, .offset = RowMajorOffset(index, sizes)}}};
      AppendWholeArrays(start_operands, iteration.needed);
      visit(iteration);
    });
  }

  void NoteWrites(const Iteration& iteration) {
    const ByteRange& written = iteration.written;
    for (int64_t byte = written.begin; byte < written.end; ++byte) {
      writers_[{written.block, byte}] = ids_.size();
    }
    ids_.push_back(iteration.id);
  }

  bool IsOverlapped(Position operand) const {
    return absl::c_any_of(overlaps_,
                          [&](const OperandOverlap& each) { return each.operand == operand; });
  }

  ByteRange BytesOf(const ArrayPart& part) const {
    const ByteRange array = memory_[part.position];
    if (!part.offset) return array;
    const Shape& shape = part.position.shape();
    return BytesOfElement(array, shape, RowMajorIndex(*part.offset, shape.dimensions()));
  }

  std::optional<std::string> CheckReads(const Iteration& reader) const {
    for (const ArrayPart& part : footprint_.Trace(reader.needed)) {
      if (!IsOverlapped(part.position)) continue;
      const ByteRange read = BytesOf(part);
      for (int64_t byte = read.begin; byte < read.end; ++byte) {
        const auto found = writers_.find({read.block, byte});
        if (found == writers_.end()) continue;
        const IterationId& writer = ids_[found->second];
        if (writer == reader.id) continue;
        return absl::StrCat("in ", op_.name, ", iteration ", AttributeText(writer.index),
                            " overwrites ", read.ToString(), ", from which iteration ",
                            AttributeText(reader.id.index), " reads ", part.position.ToString());
      }
    }
    return std::nullopt;
  }

  Instruction& op_;
  const MemoryMap& memory_;
  const Footprint& footprint_;
  absl::Span<const OperandOverlap> overlaps_;
  std::vector<IterationId> ids_;
  // For each byte of the result, its writer's place in `ids_`.
  absl::flat_hash_map<Address, size_t> writers_;
};

}  // namespace

bool IteratesOverElements(const Instruction& op) {
  // One stage has written all of its result before the next reads anything.
  if (HasStagesInOrder(op)) return false;
  switch (op.opcode) {
    HLOV_CASES_EFFECT
    case Opcode::kDynamicReshape:
    case Opcode::kFft:
    case Opcode::kSelectAndScatter:
    case Opcode::kSetDimensionSize:
    case Opcode::kSort:
    case Opcode::kTopK:
      return false;

      // clang-format off
    HLOV_CASES_ELEMENTWISE
    HLOV_CASES_MOVEMENT
    HLOV_CASES_STRUCTURE
    HLOV_CASES_CONTROL
    // clang-format on
    case Opcode::kBatchNormGrad:
    case Opcode::kBatchNormInference:
    case Opcode::kBatchNormTraining:
    case Opcode::kBitcast:
    case Opcode::kBitcastConvert:
    case Opcode::kCholesky:
    case Opcode::kConvolution:
    case Opcode::kDot:
    case Opcode::kGetDimensionSize:
    case Opcode::kIota:
    case Opcode::kMap:
    case Opcode::kReduce:
    case Opcode::kReduceWindow:
    case Opcode::kRngBitGenerator:
    case Opcode::kScatter:
    case Opcode::kStochasticConvert:
    case Opcode::kTriangularSolve: return true;
  }
  HLOV_UNREACHABLE();
}

bool CanTraceBytes(Instruction& op, const OperandOverlap& overlap, const MemoryMap& memory) {
  const Position result{&op, overlap.result_leaf};
  const auto packs = [](const Instruction* inner) { return IsPackingBitcast(*inner); };
  if (op.Is(Opcode::kFusion) && absl::c_any_of(op.callee()->instructions(), packs)) return false;
  if (!result.shape().is_plain() || !overlap.operand.shape().is_plain()) return false;
  if (result.shape().is_packed() != overlap.operand.shape().is_packed()) return false;
  // Two packed arrays in the same bytes meet where they would with a byte for each element.
  return !result.shape().is_packed() || memory[result] == memory[overlap.operand];
}

IterationId InKernelOf(const Instruction& op, IterationId id, const Shape& written,
                       IntSpan element) {
  if (!IsXlaGpuLoopOverPositions(op)) return id;
  return {.index = {ByteOffset(written, element) / ByteWidth(written.type())}};
}

const Instruction* UpdateThatWrites(const Instruction& op, int leaf) {
  for (const Overwrite& overwrite : Overwrites(op)) {
    if (overwrite.leaf == leaf && overwrite.update != nullptr) return overwrite.update;
  }
  return nullptr;
}

std::vector<OperandOverlap> OverlappingOperands(Instruction& op, const MemoryMap& memory) {
  const std::vector<Overwrite> overwrites = Overwrites(op);
  const auto is_exempt = [&](int leaf, int operand, Position input) {
    for (const Overwrite& each : overwrites) {
      const bool matches = each.leaf == leaf && each.operand == operand && each.target == input;
      if (matches && IsExemptOverwrite(op, each)) return true;
    }
    return TransformsInPlace(op, leaf, operand, memory) ||
           KernelWorksInPlace(op, leaf, operand, memory);
  };

  std::vector<OperandOverlap> overlaps;
  const auto first_written_leaf = static_cast<int>(ForwardedLeaves(op).size());
  for (int leaf = first_written_leaf; leaf < op.shape.leaf_count(); ++leaf) {
    const ByteRange result = memory[{&op, leaf}];
    if (result.empty() || CarriedOperand(op, leaf)) continue;
    for (int operand = 0; operand < op.operand_count(); ++operand) {
      for (int part = 0; part < op.operand_shape(operand).leaf_count(); ++part) {
        const Position input{op.operand(operand), part};
        if (!memory[input].Overlaps(result) || is_exempt(leaf, operand, input)) continue;
        overlaps.push_back({.result_leaf = leaf, .operand = input});
      }
    }
  }
  return overlaps;
}

std::optional<std::string> FindElementConflict(Instruction& op, absl::Span<const Literal> operands,
                                               const MemoryMap& memory, Evaluator& evaluator) {
  const std::vector<OperandOverlap> overlaps = OverlappingOperands(op, memory);
  if (overlaps.empty()) return std::nullopt;
  if (!IteratesOverElements(op)) {
    const Position operand = overlaps[0].operand;
    return absl::StrCat(op.name, " writes its result over its operand ", operand.ToString(), " at ",
                        memory[operand].ToString());
  }
  const Footprint footprint(op, operands, evaluator);
  return ConflictFinder(op, memory, footprint, overlaps).Find();
}

}  // namespace hlov
