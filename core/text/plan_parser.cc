#include "hlov/core/text/plan_parser.h"

#include "hlov/core/text/value_parser.h"

namespace hlov {
namespace {

using Allocation = BufferPlan::Allocation;

IntList ReadPath(Scanner& in) {
  AttributeValue path = IntList{};
  if (in.Peek() == '{') ReadAttribute(in, path);
  return std::get<IntList>(path);
}

void ReadParameterPlace(Scanner& in, const Module& module, Allocation& allocation) {
  const size_t mark = in.Mark();
  allocation.kind = Allocation::Kind::kParameter;
  allocation.parameter = in.Integer();
  in.Expect(",");
  in.Expect("shape");
  in.TakeWhile([](char c) { return c != '{'; });
  const IntList path = ReadPath(in);
  const auto& parameters = module.entry()->parameters();
  const auto part = allocation.parameter >= 0 && allocation.parameter < std::ssize(parameters)
                        ? parameters[allocation.parameter]->shape.AtPath(path)
                        : std::nullopt;
  if (!part) return in.FailAt(mark, "the module has no such parameter");
  allocation.parameter_leaf = part->first.is_tuple() ? -1 : part->second;
}

// Gives false for an allocation that is private to one instruction.
bool ReadAllocation(Scanner& in, const Module& module, Allocation& allocation) {
  in.Expect(":");
  if (!in.AcceptWord("size")) {
    // Older dumps print an address first.
    in.Word();
    in.Expect(",");
    in.Expect("size");
  }
  const size_t mark = in.Mark();
  allocation.size = in.Integer();
  if (allocation.size < 0) in.FailAt(mark, "a size cannot be negative");
  bool shared = true;
  while (in.Accept(",")) {
    if (in.AcceptWord("parameter")) {
      ReadParameterPlace(in, module, allocation);
    } else if (in.AcceptWord("constant")) {
      allocation.kind = Allocation::Kind::kConstant;
    } else if (in.AcceptWord("maybe-live-out")) {
      allocation.live_out = true;
    } else if (in.AcceptWord("thread-local")) {
      shared = false;
    } else if (in.AcceptWord("output") || in.AcceptWord("preallocated-temp") ||
               in.AcceptWord("tuple") || in.AcceptWord("color") || in.AcceptWord("page")) {
      // These say what an allocation holds and in which memory, and nothing about sharing. A shape
      // stands between bars.
      bool in_bars = false;
      in.TakeWhile([&](char c) { return (in_bars ^= c == '|') || (c != ',' && c != ':'); });
    } else {
      in.FailAt(in.Mark(), "hlov does not know what this says about the allocation");
    }
  }
  in.Expect(":");
  if (allocation.live_out && allocation.kind == Allocation::Kind::kTemporary)
    allocation.kind = Allocation::Kind::kOutput;
  return shared;
}

}  // namespace

absl::StatusOr<BufferPlan> ParsePlan(absl::string_view text, const Module& module,
                                     absl::string_view file) {
  absl::flat_hash_map<absl::string_view, const Instruction*> named;
  for (const auto& computation : module.computations()) {
    for (const Instruction* op : computation->instructions()) named[op->name] = op;
  }
  Scanner in(text, file);
  BufferPlan plan;
  absl::flat_hash_set<int64_t> numbers;
  in.Expect("BufferAssignment:");
  while (in.AcceptWord("allocation")) {
    const size_t number_mark = in.Mark();
    if (!numbers.insert(in.Integer()).second)
      in.FailAt(number_mark, "two allocations have this number");
    const bool shared = ReadAllocation(in, module, plan.allocations.emplace_back());
    while (in.Accept("value:")) {
      in.Expect("<");
      in.Integer();
      const size_t mark = in.Mark();
      BufferPlan::Slice slice{std::string(in.Name("an instruction")), 0,
                              static_cast<int>(plan.allocations.size()) - 1};
      const IntList path = ReadPath(in);
      in.TakeWhile([](char c) { return c != '>'; });
      in.Expect(">");
      in.Expect("(size=");
      slice.size = in.Integer();
      in.Expect(",offset=");
      slice.offset = in.Integer();
      in.Expect("):");
      in.TakeWhile([](char c) { return c != '\n'; });
      const auto op = named.find(slice.instruction);
      const auto part = op == named.end() ? std::nullopt : op->second->shape.AtPath(path);
      if (!part) in.FailAt(mark, "the module has no such value");
      if (!part || part->first.is_tuple() || !shared) continue;
      slice.leaf = part->second;
      plan.slices.push_back(std::move(slice));
    }
  }
  // XLA goes on with statistics and the uses of each value.
  if (!in.AtEnd() && !in.AcceptWord("Total") && !in.AcceptWord("Used"))
    in.Expected("an allocation or a value");
  HLOV_RETURN_IF_ERROR(in.status());
  return plan;
}

}  // namespace hlov
