#include "hlov/oracles/meaning/plain_form.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include "hlov/core/ir/async.h"
#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/dynamic_sizes.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/oracles/meaning/device_unrolling.h"
#include "hlov/oracles/meaning/library_calls.h"
#include "hlov/oracles/meaning/replacement.h"

namespace hlov {
namespace {

bool HasPlacement(const Shape& shape) {
  return absl::c_any_of(shape.leaves(), [](const Shape& leaf) {
    // Until sub-byte-size-setter has run, a wider type may have this too, and it means nothing.
    if (leaf.extras().layout_suffix == "E(4)") return true;
    return leaf.is_plain_or_bounded() && !leaf.extras().layout_suffix.empty();
  });
}

Shape WithoutPlacement(const Shape& shape) {
  return shape.MapLeaves([](const Shape& leaf, int) {
    if (!HasPlacement(leaf)) return leaf;
    return Shape::Array(leaf.type(), leaf.dimensions(), leaf.minor_to_major(),
                        {.size_kinds = leaf.extras().size_kinds});
  });
}

// A byte holds two neighbours in memory, the first in its low bits, as in a bitcast-convert.
Instruction* Unpack(const Instruction& bitcast, Builder& builder) {
  const Shape& from = bitcast.operand_shape(0);
  const Shape& to = bitcast.shape;
  const int64_t ratio = std::max(BitWidth(from.type()), BitWidth(to.type())) / 4;
  const int64_t wide_count = std::min(from.element_count(), to.element_count());
  const auto flat = [&](ElementType type) {
    return BitWidth(type) < 8 ? Shape::Array(type, {wide_count, ratio})
                              : Shape::Array(type, {wide_count});
  };
  Instruction* in_order = builder.Op(Opcode::kBitcast, flat(from.type()), {bitcast.operand(0)});
  Instruction* converted = builder.Op(Opcode::kBitcastConvert, flat(to.type()), {in_order});
  return builder.Op(Opcode::kBitcast, to, {converted});
}

Instruction* Zeros(Builder& builder, const Shape& shape) {
  if (shape.is_token()) return builder.Op(Opcode::kAfterAll, {});
  return builder.Broadcast(builder.Constant(Literal(Shape::Scalar(shape.type()))), shape);
}

Instruction* RunAtOnce(const Instruction& start, Builder& builder) {
  const InFlight parts(start);
  Instruction* result = builder.Op(PairOf(start.opcode).synchronous, parts.result, start.operands,
                                   start.attributes, start.callees);
  if (!ExchangesData(start)) {
    // These say where and when it runs, and in which buffers.
    for (const absl::string_view name :
         {"async_execution_thread", "backend_config", "cross_program_prefetch_index",
          "output_to_operand_aliasing"})
      result->attributes.Erase(name);
  }
  InstructionList operands;
  for (Instruction* operand : start.operands) {
    for (int leaf = 0; leaf < operand->shape.leaf_count(); ++leaf)
      operands.push_back(builder.Leaf(operand, leaf));
  }
  InstructionList leaves;
  for (int leaf = 0; leaf < start.shape.leaf_count(); ++leaf) {
    if (parts.is_operand(leaf)) {
      leaves.push_back(operands[leaf - parts.first_operand_leaf]);
    } else if (parts.is_result(leaf)) {
      leaves.push_back(builder.Leaf(result, leaf - parts.first_result_leaf));
    } else {
      leaves.push_back(Zeros(builder, start.shape.leaf(leaf)));
    }
  }
  return builder.Assemble(start.shape, leaves);
}

// Calls `rewrite` for each instruction that is there now, and then restores their order.
void RewriteEach(Computation& computation, absl::FunctionRef<void(Instruction&)> rewrite) {
  const int size = computation.size();
  for (int i = 0; i < size; ++i) rewrite(*computation.instructions()[i]);
  if (computation.size() > size) HLOV_CHECK(computation.Sort());
}

void MakeSynchronous(Instruction& half) {
  Replacement replacement(half);
  if (IsStart(half)) {
    replacement.Commit(RunAtOnce(half, replacement));
    return;
  }
  const std::optional<int64_t> element =
      IsDone(half) ? InFlight(half).result_element : std::nullopt;
  replacement.Commit(element ? replacement.Element(half.operand(0), *element) : half.operand(0));
}

// An algorithm such as `dot_bf16_bf16_f32` rounds the operands to its first two types. hlov runs
// it only on operands that have those.
void FitToAlgorithm(Instruction& op) {
  if (!op.Is(Opcode::kDot)) return;
  // These put an f32 product together from narrower ones, so that product itself will do.
  if (absl::StrContains(op[attr::kAlgorithm], "_f32_x") && op.shape.type() == ElementType::kF32) {
    op.attributes.Erase(attr::kAlgorithm.name);
    op.attributes.Set({"operand_precision", std::string("{highest,highest}")});
    return;
  }
  // The operands stay in f32, with TF32's ten bits of fraction.
  if (op[attr::kAlgorithm] == "dot_tf32_tf32_f32" && op.shape.type() == ElementType::kF32) {
    Builder builder(*op.parent);
    for (Instruction*& operand : op.operands) {
      operand = builder.Op(Opcode::kReducePrecision, {builder.Convert(operand, ElementType::kF32)},
                           {{attr::kExponentBits, int64_t{8}}, {attr::kMantissaBits, int64_t{10}}});
    }
    op.attributes.Erase(attr::kAlgorithm.name);
    return;
  }
  const std::vector<std::string> words = absl::StrSplit(op[attr::kAlgorithm], '_');
  if (words.size() != 4) return;
  for (int i = 0; i < op.operand_count(); ++i) {
    const std::optional<ElementType> type = ElementTypeNamed(words[1 + i]);
    if (type && IsFloat(*type)) op.operands[i] = Builder(*op.parent).Convert(op.operand(i), *type);
  }
}

// The leaves of `value`, with each dynamic dimension cut to the next of these sizes.
InstructionList WithSizes(Builder& builder, Instruction* value, const Shape& declared,
                          absl::Span<Instruction* const>& sizes) {
  InstructionList leaves;
  for (int leaf = 0; leaf < declared.leaf_count(); ++leaf)
    leaves.push_back(builder.Leaf(value, leaf));
  for (const auto& [leaf, dimension] : DynamicDimensionsOf(declared)) {
    leaves[leaf] = builder.Op(Opcode::kSetDimensionSize, declared.leaf(leaf),
                              {leaves[leaf], sizes.front()}, {{attr::kDimensions, {dimension}}});
    sizes.remove_prefix(1);
  }
  return leaves;
}

// A new entry that calls the old one.
void PadEntry(Module& module) {
  const EntryLayout layout = module.entry_layout();
  const PaddedEntry padded{.arguments = DynamicDimensionsOf(Shape::Tuple(layout.parameters)),
                           .results = DynamicDimensionsOf(module.entry()->root()->shape)};
  if (padded.arguments.empty() && padded.results.empty()) return;

  Builder builder(*module.AddComputation("padded_entry"));
  InstructionList arguments;
  for (const Shape& shape : layout.parameters)
    arguments.push_back(builder.Parameter(shape.WithoutExtras()));
  InstructionList sizes(padded.arguments.size());
  for (Instruction*& size : sizes)
    size = builder.Parameter(Shape::Scalar(ElementType::kS32), "size");
  absl::Span<Instruction* const> sizes_left = sizes;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Shape& declared = layout.parameters[i];
    arguments[i] =
        builder.Assemble(declared, WithSizes(builder, arguments[i], declared, sizes_left));
  }

  Instruction* call =
      builder.Op(Opcode::kCall, module.entry()->root()->shape, arguments, {}, {module.entry()});
  InstructionList results;
  for (int leaf = 0; leaf < call->shape.leaf_count(); ++leaf) {
    Instruction* result = builder.Leaf(call, leaf);
    if (!result->shape.is_plain()) {
      InstructionList operands = {Zeros(builder, result->shape.WithoutExtras()), result};
      operands.resize(2 + result->shape.rank(), builder.Scalar(ElementType::kS32, 0));
      result = builder.Op(Opcode::kDynamicUpdateSlice, operands);
    }
    results.push_back(result);
  }
  for (const auto& [leaf, dimension] : padded.results) {
    results.push_back(builder.Op(Opcode::kGetDimensionSize, {builder.Leaf(call, leaf)},
                                 {{attr::kDimensions, {dimension}}}));
  }
  builder.computation().set_root(builder.Tuple(results));
  module.set_entry(&builder.computation());
  module.declared_entry_layout.reset();
  module.input_output_aliases.clear();
  module.is_scheduled = false;
  padded.WriteTo(module);
}

}  // namespace

bool HasBackEndConstructs(const Module& module) {
  return AnyInstruction(
      module, [](const Instruction& op) { return HasPlacement(op.shape) || HasDefinition(op); });
}

void ExpandBackEndConstructs(Module& module) {
  if (std::optional<EntryLayout>& layout = module.declared_entry_layout) {
    for (Shape& parameter : layout->parameters) parameter = WithoutPlacement(parameter);
    layout->result = WithoutPlacement(layout->result);
  }
  for (Computation* computation : module.PostOrder()) {
    const Users users(*computation);
    RewriteEach(*computation, [&](Instruction& op) {
      op.shape = WithoutPlacement(op.shape);
      if (IsPackingBitcast(op)) {
        Replacement replacement(op);
        replacement.Commit(Unpack(op, replacement));
      } else if (HasDefinition(op)) {
        ExpandDefinition(op, users[&op]);
      }
    });
  }
  module.RemoveUnusedComputations();
}

bool MakeSynchronous(Module& module, absl::FunctionRef<bool(const Instruction&)> may_stay) {
  bool changed = false;
  for (Computation* computation : module.PostOrder()) {
    RewriteEach(*computation, [&](Instruction& op) {
      if (!IsAsync(op.opcode)) return;
      // A start comes first, so by its done it has gone or is to stay.
      const bool stays = IsStart(op) ? DoneOf(op) && may_stay(op) : StartOf(op) != nullptr;
      if (stays) return;
      MakeSynchronous(op);
      changed |= !IsAsync(op.opcode);
    });
  }
  return changed;
}

void MakeSynchronous(Module& module) {
  MakeSynchronous(module, [](const Instruction&) { return false; });
}

absl::StatusOr<std::optional<Module>> PlainForm(const Module& module) {
  const bool has_shard_map = HasShardMap(module);
  if (!has_shard_map && !HasBackEndConstructs(module)) return std::nullopt;
  Module plain = module.Clone();
  ExpandBackEndConstructs(plain);
  if (!has_shard_map) return plain;
  MakeSynchronous(plain);
  HLOV_ASSIGN_OR_RETURN(Unrolled global, UnrollDevices(plain, EntryForm()));
  return std::move(global.module);
}

absl::Status PrepareToCompile(Module& module) {
  if (IsGlobal(module) && !HasShardMap(module)) SetHeaderCounts(module, DeviceCounts());
  HLOV_ASSIGN_OR_RETURN(std::optional<Module> plain, PlainForm(module));
  if (plain) module = *std::move(plain);
  for (Computation* computation : module.PostOrder()) RewriteEach(*computation, FitToAlgorithm);
  if (RunCount(module) == 1) PadEntry(module);
  return absl::OkStatus();
}

}  // namespace hlov
