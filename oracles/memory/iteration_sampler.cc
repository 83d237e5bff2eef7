#include "hlov/oracles/memory/iteration_sampler.h"

#include "hlov/core/base/random.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/interpreter/index_maps.h"
#include "hlov/oracles/memory/element_order.h"

namespace hlov {
namespace {

// Besides the first and the last. Most conflicts, as in a reverse or a transpose, involve nearly
// every iteration.
constexpr int kRandomIterations = 6;

bool MayHoldFloats(const Instruction* op) {
  return !op->shape.is_array() || IsInexact(op->shape.type());
}

// True if the op's result could be an index or a predicate that depends on floats.
bool MayTurnFloatsIntoIndices(const Instruction* op) {
  if (op->shape.leaf_count() != 1) return true;
  return !MayHoldFloats(op) && absl::c_any_of(op->operands, MayHoldFloats);
}

std::vector<IntList> SampleIndices(const IntList& sizes, const IntList& suggested) {
  const int64_t count = Product(sizes);
  if (count == 0) return {};
  std::vector<IntList> indices;
  if (IsInBounds(suggested, sizes)) indices.push_back(suggested);
  indices.push_back(RowMajorIndex(0, sizes));
  indices.push_back(RowMajorIndex(count - 1, sizes));
  for (int i = 0; i < kRandomIterations; ++i) {
    indices.push_back(RowMajorIndex(static_cast<int64_t>(Mix(i) % count), sizes));
  }
  return indices;
}

class IterationSampler {
 public:
  IterationSampler(Instruction& op, const LazyArrays& operands,
                   std::vector<OperandOverlap> overlaps, const MemoryMap& memory, LazyHeap& heap,
                   LazyEvaluator& evaluator)
      : op_(op),
        operands_(operands),
        overlaps_(std::move(overlaps)),
        memory_(memory),
        heap_(heap),
        evaluator_(evaluator),
        floats_may_decide_reads_(
            op.Is(Opcode::kFusion) &&
            absl::c_any_of(op.callee()->instructions(), MayTurnFloatsIntoIndices)) {}

  std::optional<std::string> FindConflict(const IntList& suggested) {
    for (int leaf = 0; leaf < op_.shape.leaf_count(); ++leaf) spaces_.push_back(SpaceOf(leaf));
    for (const IterationSpace& space : spaces_) {
      for (const IntList& index : SampleIndices(space.sizes, suggested)) {
        for (const Read& read : ReadsOf(space, index)) {
          const std::optional<IntList> writer = FindOtherWriter(read, space, index);
          if (!writer) continue;
          return absl::StrCat("in ", op_.name, ", iteration ", AttributeText(*writer),
                              " overwrites the element of ", read.operand.ToString(),
                              " that iteration ", AttributeText(index), " reads");
        }
      }
    }
    return std::nullopt;
  }

 private:
  // The iterations that write one leaf of the result.
  struct IterationSpace {
    int leaf;
    // The dynamic-update-slice whose update they run over, if any.
    const Instruction* update = nullptr;
    IntList sizes;
    // The element that the first iteration writes.
    IntList starts;
  };
  struct Read {
    Position operand;
    // Row-major.
    int64_t offset;
  };

  // The value of one operand of the instruction itself, or of one that is fused in it, when the
  // instruction's own operands are `arguments`.
  LazyArray* OperandOf(const Instruction& user, int operand, const LazyArrays& arguments) {
    if (&user == &op_) return arguments[operand];
    const std::vector<LazyArrays> fused = evaluator_.RunAll(*op_.callee(), arguments);
    return fused[user.operand(operand)->index][0];
  }

  IterationSpace SpaceOf(int leaf) {
    const Instruction* update = UpdateThatWrites(op_, leaf);
    if (update != nullptr && update->Is(Opcode::kDynamicUpdateSlice)) {
      const auto read_start = [&](int operand, IntSpan index) {
        LazyArray& start = *OperandOf(*update, operand, operands_);
        return IndexValue(start.shape().type(), heap_.Read(start, index).integer);
      };
      return {.leaf = leaf,
              .update = update,
              .sizes = update->operand_shape(1).dimensions(),
              .starts = ClampedStarts(*update, read_start)};
    }
    if (update != nullptr) {
      heap_.Fail(
          Unsupported("the iterations of ", Describe(*update), " are not traced at this size"));
    }
    const IntList& sizes = op_.shape.leaf(leaf).dimensions();
    return {.leaf = leaf, .sizes = sizes, .starts = IntList(sizes.size(), 0)};
  }

  // Computes one iteration's element, from operands that log what is read of them.
  std::vector<Read> ReadsOf(const IterationSpace& space, const IntList& index) {
    // The heap keeps the logging arrays after this call returns.
    const auto log = std::make_shared<std::vector<Read>>();
    LazyArrays logged;
    for (Instruction* operand : op_.operands) {
      for (int leaf = 0; leaf < operand->shape.leaf_count(); ++leaf) {
        const Position position{operand, leaf};
        LazyArray* array = operands_[logged.size()];
        // Computing a float could take long, and in most instructions none decides what is read.
        const bool needs_value = !IsInexact(array->shape().type()) || floats_may_decide_reads_;
        const auto element = [log, position, array, needs_value](int64_t offset) {
          log->push_back({.operand = position, .offset = offset});
          if (!needs_value) return LazyElement{};
          return array->At(RowMajorIndex(offset, array->shape().dimensions()));
        };
        logged.push_back(heap_.FromFunction(array->shape(), element));
      }
    }
    LazyArray* computed = space.update != nullptr ? OperandOf(*space.update, /*operand=*/1, logged)
                                                  : evaluator_.Evaluate(op_, logged)[space.leaf];
    heap_.Read(*computed, index);
    return *log;
  }

  const Shape& WrittenShape(const IterationSpace& space) const {
    return space.update != nullptr ? space.update->shape : op_.shape.leaf(space.leaf);
  }

  // The iteration of this space that writes the first byte of the element, if one does.
  std::optional<IntList> WriterIn(const IterationSpace& space, const Read& read) const {
    const Shape& operand = read.operand.shape();
    const int64_t byte = memory_[read.operand].begin +
                         ByteOffset(operand, RowMajorIndex(read.offset, operand.dimensions()));
    const ByteRange written = memory_[{&op_, space.leaf}];
    if (byte < written.begin || byte >= written.end) return std::nullopt;
    IntList index = IndexAtByte(WrittenShape(space), byte - written.begin);
    for (size_t d = 0; d < index.size(); ++d) index[d] -= space.starts[d];
    if (!IsInBounds(index, space.sizes)) return std::nullopt;
    return index;
  }

  IterationId IdOf(const IterationSpace& space, const IntList& index) const {
    IntList element = index;
    for (size_t d = 0; d < element.size(); ++d) element[d] += space.starts[d];
    return InKernelOf(op_, {.dimensions = space.sizes, .index = index}, WrittenShape(space),
                      element);
  }

  std::optional<IntList> FindOtherWriter(const Read& read, const IterationSpace& reader_space,
                                         const IntList& reader) const {
    for (const OperandOverlap& overlap : overlaps_) {
      if (overlap.operand != read.operand) continue;
      const IterationSpace& space = spaces_[overlap.result_leaf];
      std::optional<IntList> writer = WriterIn(space, read);
      if (!writer) continue;
      if (IdOf(space, *writer) != IdOf(reader_space, reader)) return writer;
    }
    return std::nullopt;
  }

  Instruction& op_;
  const LazyArrays& operands_;
  std::vector<OperandOverlap> overlaps_;
  const MemoryMap& memory_;
  LazyHeap& heap_;
  LazyEvaluator& evaluator_;
  bool floats_may_decide_reads_;
  // By leaf.
  std::vector<IterationSpace> spaces_;
};

}  // namespace

std::optional<std::string> SampleForElementConflict(Instruction& op, const LazyArrays& operands,
                                                    const IntList& suggested,
                                                    const MemoryMap& memory, LazyHeap& heap,
                                                    LazyEvaluator& evaluator) {
  std::vector<OperandOverlap> overlaps = OverlappingOperands(op, memory);
  if (overlaps.empty()) return std::nullopt;
  if (!IteratesOverElements(op)) {
    return absl::StrCat(op.name, " writes its result over its operand ",
                        overlaps[0].operand.ToString());
  }
  const auto can_trace = [&](const OperandOverlap& each) {
    return CanTraceBytes(op, each, memory);
  };
  if (!absl::c_all_of(overlaps, can_trace)) {
    heap.Fail(Unsupported("hlov does not follow the bytes of the packed arrays of ", op.name));
    return std::nullopt;
  }
  IterationSampler sampler(op, operands, std::move(overlaps), memory, heap, evaluator);
  return sampler.FindConflict(suggested);
}

}  // namespace hlov
