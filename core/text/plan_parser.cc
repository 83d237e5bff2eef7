// The text has a line for each allocation, and under it one for each value that it holds:
//
//   BufferAssignment:
//   allocation 0: size 16, parameter 0, shape |s32[4]| at ShapeIndex {}, maybe-live-out:
//    value: <0 x @0> (size=16,offset=0): s32[4]{0}
#include "hlov/core/text/plan_parser.h"

#include "hlov/core/text/value_parser.h"

namespace hlov {
namespace {

using Allocation = BufferPlan::Allocation;

// The parameter_leaf of an allocation that holds a tuple's table of pointers.
constexpr int kNoLeaf = -1;

class PlanParser {
 public:
  PlanParser(absl::string_view text, const Module& module, absl::string_view file)
      : in_(text, file), module_(module) {
    for (const auto& computation : module.computations()) {
      for (const Instruction* op : computation->instructions()) instructions_[op->name] = op;
    }
  }

  absl::StatusOr<BufferPlan> Parse() && {
    absl::flat_hash_set<int64_t> numbers;
    in_.Expect("BufferAssignment:");
    while (in_.AcceptWord("allocation")) {
      const size_t mark = in_.Mark();
      const bool is_new = numbers.insert(in_.Integer()).second;
      if (!is_new) in_.FailAt(mark, "two allocations have this number");
      ReadAllocationAndValues();
    }
    // XLA goes on with statistics and the uses of each value.
    if (!in_.AtEnd() && !in_.AcceptWord("Total") && !in_.AcceptWord("Used")) {
      in_.Expected("an allocation or a value");
    }
    HLOV_RETURN_IF_ERROR(in_.status());
    return std::move(plan_);
  }

 private:
  struct Heading {
    Allocation allocation;
    // It is private to one instruction, such as a reducer's.
    bool is_thread_local = false;
  };

  void ReadAllocationAndValues() {
    const Heading heading = ReadHeading();
    const int number = static_cast<int>(plan_.allocations.size());
    plan_.allocations.push_back(heading.allocation);
    while (in_.Accept("value:")) {
      std::optional<BufferPlan::Slice> slice = ReadSlice(number);
      if (slice && !heading.is_thread_local) plan_.slices.push_back(*std::move(slice));
    }
  }

  Heading ReadHeading() {
    Heading heading;
    Allocation& allocation = heading.allocation;
    in_.Expect(":");
    allocation.size = ReadSize();
    while (in_.Accept(",")) {
      if (in_.AcceptWord("parameter")) {
        ReadParameter(allocation);
      } else if (in_.AcceptWord("constant")) {
        allocation.kind = Allocation::Kind::kConstant;
      } else if (in_.AcceptWord("maybe-live-out")) {
        allocation.live_out = true;
      } else if (in_.AcceptWord("color")) {
        allocation.memory_space = in_.Integer();
      } else if (in_.AcceptWord("thread-local")) {
        heading.is_thread_local = true;
      } else {
        SkipRemark();
      }
    }
    in_.Expect(":");
    if (allocation.live_out && allocation.kind == Allocation::Kind::kTemporary) {
      allocation.kind = Allocation::Kind::kOutput;
    }
    return heading;
  }

  int64_t ReadSize() {
    if (!in_.AcceptWord("size")) {
      // Older dumps print an address first.
      in_.Word();
      in_.Expect(",");
      in_.Expect("size");
    }
    const size_t mark = in_.Mark();
    const int64_t size = in_.Integer();
    if (size < 0) in_.FailAt(mark, "a size cannot be negative");
    return size;
  }

  // Reads `0, shape |s32[4]| at ShapeIndex {1}`.
  void ReadParameter(Allocation& allocation) {
    const size_t mark = in_.Mark();
    const int64_t number = in_.Integer();
    in_.Expect(",");
    in_.Expect("shape");
    SkipTo('{');
    const IntList path = ReadOptionalPath();

    const std::vector<Instruction*>& parameters = module_.entry()->parameters();
    std::optional<std::pair<Shape, int>> part;
    if (number >= 0 && number < std::ssize(parameters)) {
      part = parameters[number]->shape.AtPath(path);
    }
    if (!part) {
      in_.FailAt(mark, "the module has no such parameter");
      return;
    }
    const auto& [shape, leaf] = *part;
    allocation.kind = Allocation::Kind::kParameter;
    allocation.parameter = number;
    allocation.parameter_leaf = shape.is_tuple() ? kNoLeaf : leaf;
  }

  // These say what an allocation holds, and nothing about sharing. Any other
  // remark might, so it is an error.
  void SkipRemark() {
    const bool is_known = in_.AcceptWord("output") || in_.AcceptWord("preallocated-temp") ||
                          in_.AcceptWord("tuple") || in_.AcceptWord("page");
    if (!is_known) {
      in_.FailAt(in_.Mark(), "hlov does not know what this says about the allocation");
      return;
    }
    // A shape stands between bars, and has commas of its own.
    bool in_shape = false;
    in_.TakeWhile([&](char c) {
      if (c == '|') in_shape = !in_shape;
      return in_shape || (c != ',' && c != ':');
    });
  }

  // Reads `<7 name{1} @0> (size=16,offset=0): shape`. Gives none for a tuple, which holds no data.
  std::optional<BufferPlan::Slice> ReadSlice(int allocation) {
    in_.Expect("<");
    in_.Integer();
    const size_t mark = in_.Mark();
    BufferPlan::Slice slice{.instruction = std::string(in_.Name("an instruction")),
                            .allocation = allocation};
    const IntList path = ReadOptionalPath();
    SkipTo('>');
    in_.Expect(">");
    in_.Expect("(size=");
    slice.size = in_.Integer();
    in_.Expect(",offset=");
    slice.offset = in_.Integer();
    in_.Expect("):");
    SkipTo('\n');

    const auto found = instructions_.find(slice.instruction);
    std::optional<std::pair<Shape, int>> part;
    if (found != instructions_.end()) part = found->second->shape.AtPath(path);
    if (!part) {
      in_.FailAt(mark, "the module has no such value");
      return std::nullopt;
    }
    const auto& [shape, leaf] = *part;
    if (shape.is_tuple()) return std::nullopt;
    slice.leaf = leaf;
    return slice;
  }

  IntList ReadOptionalPath() {
    AttributeValue path = IntList{};
    if (in_.Peek() == '{') ReadAttribute(in_, path);
    return std::get<IntList>(path);
  }

  void SkipTo(char stop) {
    in_.TakeWhile([stop](char c) { return c != stop; });
  }

  Scanner in_;
  const Module& module_;
  absl::flat_hash_map<absl::string_view, const Instruction*> instructions_;
  BufferPlan plan_;
};

}  // namespace

absl::StatusOr<BufferPlan> ParsePlan(absl::string_view text, const Module& module,
                                     absl::string_view file) {
  return PlanParser(text, module, file).Parse();
}

}  // namespace hlov
