#include "hlov/oracles/meaning/device_unrolling.h"

#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/oracles/meaning/device_copies.h"

namespace hlov {
namespace {

// Instructions times devices. This many take a few seconds and about a gigabyte to check.
constexpr int64_t kMaxCopies = 2'000'000;
// Arithmetic on a device's id reads tables with an entry for each device, and no more.
constexpr int64_t kMaxFoldedElements = 4096;

bool OnlyHandsOn(const Instruction& op) {
  const bool forwards = op.Is(Opcode::kTuple) || op.Is(Opcode::kCopy) ||
                        op.Is(Opcode::kOptBarrier) || op.Is(Opcode::kAddDependency);
  return IsShardingMarker(op) || (forwards && op.attributes.AllKnown());
}

bool MeetsOtherDevices(const Instruction& op) {
  if (IsCollective(op.opcode) || EntersShardMap(op) || LeavesShardMap(op)) return true;
  return absl::c_any_of(op.callees, [](const Computation* callee) {
    return absl::c_any_of(callee->instructions(),
                          [](const Instruction* inner) { return MeetsOtherDevices(*inner); });
  });
}

// The devices, grouped by which instruction they have.
std::vector<IntList> ClassesOf(const DeviceArray& array, IntSpan devices) {
  std::vector<IntList> classes;
  absl::flat_hash_map<const Instruction*, size_t> numbers;
  for (const int64_t device : devices) {
    const auto [entry, is_new] = numbers.try_emplace(array[device], classes.size());
    if (is_new) classes.emplace_back();
    classes[entry->second].push_back(device);
  }
  return classes;
}

// Copies what these devices have in `part`.
void Merge(const DeviceValue& part, IntSpan devices, DeviceValue& whole) {
  for (size_t leaf = 0; leaf < part.size(); ++leaf) {
    for (const int64_t device : devices) whole[leaf][device] = part[leaf][device];
  }
}

// JAX leaves the count out of the text that it exports, but its shard_maps have meshes.
DeviceCounts CountsOf(const Module& module) {
  DeviceCounts counts = HeaderCounts(module);
  if (counts.total() > 1) return counts;
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      if (EntersShardMap(*op) || LeavesShardMap(*op))
        counts.partitions = std::max(counts.partitions, DevicesAtBorder(*op).value_or(1));
    }
  }
  return counts;
}

// Effects run in their listed order.
void ChainEffects(Module& module) {
  const Effects effects(module);
  for (const Computation* computation : module.PostOrder()) {
    Instruction* previous = nullptr;
    for (Instruction* op : computation->instructions()) {
      if (!effects.In(*op)) continue;
      if (previous) op->control_predecessors = {previous};
      previous = op;
    }
  }
}

class Unroller {
 public:
  Unroller(const Module& module, const EntryForm& form)
      : module_(module.Clone()),
        form_(form),
        counts_(CountsOf(module)),
        is_global_(form.arguments == EntryForm::Arguments::kSame),
        effects_(module_) {}

  absl::StatusOr<Unrolled> Run() && {
    if (is_global_ && counts_.replicas > 1)
      return Unsupported("hlov cannot run a shard_map in several replicas");
    const Computation& entry = *module_.entry();
    const EntryLayout layout = module_.entry_layout();
    CopyWriter writer = NewComputation(entry, Sequence(counts_.total()));
    HLOV_ASSIGN_OR_RETURN(const DeviceValue results,
                          Unroll(entry, TakeArguments(entry, writer), writer));
    HLOV_ASSIGN_OR_RETURN(Instruction * root, GiveResults(*entry.root(), results, writer));
    Finish(writer, root, *entry.root());

    module_.set_entry(&writer.computation());
    module_.RemoveUnusedComputations();
    module_.is_scheduled = false;
    SetHeaderCounts(module_, DeviceCounts());
    module_.declared_entry_layout = layout;
    if (!is_global_ || form_.results != EntryForm::Results::kSame) {
      module_.declared_entry_layout.reset();
      module_.input_output_aliases.clear();
    }
    ChainEffects(module_);
    HLOV_RETURN_IF_ERROR(Verify(module_));
    return Unrolled{.module = std::move(module_), .doubt = std::move(doubt_)};
  }

 private:
  CopyWriter NewComputation(const Computation& source, IntList devices) {
    return {module_, source.name(), std::move(devices), counts_.total()};
  }

  static Computation* Finish(CopyWriter& writer, Instruction* root, const Instruction& source) {
    writer.NameAfter(source);
    writer.computation().set_root(root);
    return &writer.computation();
  }

  // ---- The entry.

  DeviceArray TakeRows(const Instruction& parameter, const Shape& shape,
                       const std::optional<Tiling>& tiling, CopyWriter& writer) const {
    Instruction* rows = writer.Parameter(WithDeviceAxis(shape, counts_.total()));
    const auto inputs_of = [&](int64_t device) {
      return CopyWriter::Inputs{.numbers = {tiling ? FirstHolder(*tiling, device) : device}};
    };
    const auto take_row = [&](const CopyWriter::Inputs& inputs) {
      if (shape.is_token()) return rows;
      Instruction* row = writer.Slice(rows, Concat(inputs.numbers, IntList(shape.rank())),
                                      Concat({1}, shape.dimensions()));
      return writer.Reshape(row, shape.dimensions());
    };
    writer.NameAfter(parameter);
    return writer.ForEachDevice(parameter, inputs_of, take_row)[0];
  }

  DeviceValue TakeArguments(const Computation& entry, CopyWriter& writer) const {
    DeviceValue arguments;
    for (const Instruction* parameter : entry.parameters()) {
      if (form_.arguments == EntryForm::Arguments::kRows) {
        for (const Shape& leaf : parameter->shape.leaves())
          arguments.push_back(
              TakeRows(*parameter, leaf, form_.argument_tilings[arguments.size()], writer));
        continue;
      }
      const size_t first = arguments.size();
      const Shape whole = parameter->shape.MapLeaves([&](const Shape& leaf, int number) {
        if (is_global_ || leaf.is_token()) return leaf;
        IntList sizes = form_.argument_tilings[first + number]->tile_counts;
        for (int64_t i = 0; i < leaf.rank(); ++i) sizes[i] *= leaf.dimension(i);
        return Shape::Array(leaf.type(), sizes);
      });
      Instruction* value = writer.Parameter(whole);
      for (int leaf = 0; leaf < whole.leaf_count(); ++leaf) {
        DeviceArray array = writer.OnAllDevices(writer.Leaf(value, leaf));
        writer.NameAfter(*parameter);
        if (!is_global_)
          array = writer.Cut(*parameter, array, *form_.argument_tilings[first + leaf]);
        arguments.push_back(std::move(array));
      }
    }
    return arguments;
  }

  absl::StatusOr<Instruction*> GiveResults(const Instruction& root, const DeviceValue& results,
                                           CopyWriter& writer) const {
    InstructionList outputs;
    for (size_t leaf = 0; leaf < results.size(); ++leaf) {
      DeviceArray array = results[leaf];
      if (is_global_ && !writer.IsShared(array))
        return Unsupported("output ", leaf, " differs between devices, outside any shard_map");
      if (form_.results == EntryForm::Results::kSame) array.resize(1);
      if (form_.results == EntryForm::Results::kTiles)
        array = writer.Cut(root, array, form_.result_tilings[leaf]);
      absl::c_copy(array, std::back_inserter(outputs));
    }
    if (form_.results == EntryForm::Results::kSame) return writer.Assemble(root.shape, outputs);
    return writer.Tuple(outputs);
  }

  // ---- Instructions.

  // Writes the computation's instructions into `writer`, for the devices of that.
  absl::StatusOr<DeviceValue> Unroll(const Computation& source, const DeviceValue& arguments,
                                     CopyWriter& writer) {
    copies_ += source.size() * std::ssize(writer.devices());
    if (copies_ > kMaxCopies)
      return OverLimit("on all its devices, it has more than ", kMaxCopies, " instructions");
    std::vector<DeviceValue> values(source.size());
    auto next_argument = arguments.begin();
    for (const Instruction* parameter : source.parameters()) {
      values[parameter->index].assign(next_argument, next_argument + parameter->shape.leaf_count());
      next_argument += parameter->shape.leaf_count();
    }
    for (const Instruction* op : source.instructions()) {
      if (op->Is(Opcode::kParameter)) continue;
      DeviceValue& value = values[op->index];
      if (op->Is(Opcode::kGetTupleElement)) {
        const auto first = values[op->operand(0)->index].begin() +
                           op->operand_shape(0).first_leaf((*op)[attr::kIndex]);
        value.assign(first, first + op->shape.leaf_count());
        continue;
      }
      DeviceValue operands;
      for (const Instruction* operand : op->operands)
        absl::c_copy(values[operand->index], std::back_inserter(operands));
      if (Family(op->opcode) == OpFamily::kControl && op->attributes.AllKnown()) {
        HLOV_ASSIGN_OR_RETURN(value, UnrollControl(*op, operands, writer));
        continue;
      }
      absl::StatusOr<DeviceValue> results = UnrollOp(*op, std::move(operands), writer);
      HLOV_RETURN_IF_ERROR(Prefixed(results.status(), Describe(*op), ": "));
      value = *std::move(results);
    }
    return std::move(values[source.root()->index]);
  }

  absl::StatusOr<DeviceValue> UnrollOp(const Instruction& op, DeviceValue operands,
                                       CopyWriter& writer) {
    if (OnlyHandsOn(op)) {
      operands.resize(op.shape.leaf_count());
      return operands;
    }
    if (EntersShardMap(op) || LeavesShardMap(op)) return CrossBorder(op, operands, writer);
    if (ExchangesData(op)) {
      HLOV_ASSIGN_OR_RETURN(const Collective collective, Collective::Of(op, counts_));
      return writer.Exchange(op, collective, operands);
    }
    if (IsCollective(op.opcode)) {
      const auto id_of = [&](int64_t device) {
        return CopyWriter::Inputs{.numbers = {DeviceId(op, device, counts_)}};
      };
      return writer.ForEachDevice(op, id_of, [&](const CopyWriter::Inputs& inputs) {
        return writer.KnownValue(Literal::OfInt(op.shape.type(), inputs.numbers[0]));
      });
    }
    if (IsAsync(op.opcode) || MeetsOtherDevices(op))
      return Unsupported("hlov cannot follow the devices through it");
    return CopyForEachDevice(op, operands, writer);
  }

  absl::StatusOr<DeviceValue> CrossBorder(const Instruction& border, const DeviceValue& operands,
                                          CopyWriter& writer) {
    HLOV_ASSIGN_OR_RETURN(const std::vector<Tiling> tilings,
                          TilingsAtBorder(border, counts_.total()));
    DeviceValue results;
    for (size_t leaf = 0; leaf < operands.size(); ++leaf) {
      const DeviceArray& array = operands[leaf];
      const Tiling& tiling = tilings[leaf];
      if (EntersShardMap(border)) {
        if (!writer.IsShared(array)) return Unsupported("hlov cannot run one shard_map in another");
        results.push_back(writer.Cut(border, array, tiling));
        continue;
      }
      Instruction* whole = writer.Join(array, tiling);
      if (!whole) return Unsupported("not every shard has a device that comes to it");
      writer.NameAfter(border);
      results.push_back(writer.OnAllDevices(whole));
      absl::flat_hash_map<IntList, const Instruction*> shards;
      for (const int64_t device : writer.devices()) {
        if (shards.try_emplace(tiling.tiles[device], array[device]).first->second != array[device])
          doubt_ =
              "devices that give the same shard to " + Describe(border) + " may disagree on it";
      }
    }
    return results;
  }

  DeviceValue CopyForEachDevice(const Instruction& op, const DeviceValue& operands,
                                CopyWriter& writer) {
    const bool has_effects = effects_.In(op);
    if (has_effects) doubt_ = "effects, such as " + Describe(op) + ", were taken in one order";
    const auto inputs_of = [&](int64_t device) {
      CopyWriter::Inputs inputs;
      for (const DeviceArray& array : operands) inputs.arrays.push_back(array[device]);
      if (has_effects && !is_global_) inputs.numbers = {device};
      return inputs;
    };
    return writer.ForEachDevice(op, inputs_of, [&](const CopyWriter::Inputs& inputs) {
      if (Instruction* known = Fold(op, inputs.arrays, writer)) return known;
      return Copy(op, inputs.arrays, writer);
    });
  }

  // What is computed from a device's id alone is known, so that devices which agree on it, as on
  // their place along one axis of a mesh, are seen to.
  static Instruction* Fold(const Instruction& op, const InstructionList& arrays,
                           CopyWriter& writer) {
    const auto is_known = [&](const Instruction* array) { return writer.IsKnownValue(array); };
    if (absl::c_none_of(arrays, is_known) ||
        !absl::c_all_of(arrays, std::mem_fn(&Instruction::has_value)))
      return nullptr;
    const bool is_simple = IsElementwise(op.opcode) || Family(op.opcode) == OpFamily::kMovement ||
                           op.Is(Opcode::kBitcast);
    if (!is_simple || !HasPlainShapes(op) || !op.attributes.AllKnown()) return nullptr;
    if (IsInexact(op.shape.type()) || op.shape.element_count() > kMaxFoldedElements) return nullptr;
    Leaves values;
    for (const Instruction* array : arrays) values.push_back(array->literals[0]);
    Evaluator evaluator({});
    const Leaves results = evaluator.Evaluate(op, values);
    if (!evaluator.status().ok() || evaluator.unspecified()) return nullptr;
    return writer.KnownValue(results[0]);
  }

  static Instruction* Copy(const Instruction& op, InstructionList arrays, CopyWriter& writer) {
    const Shape expected = Shape::Tuple(OperandShapes(op));
    const bool sees_layouts = op.Is(Opcode::kBitcast) || Family(op.opcode) == OpFamily::kEffect ||
                              !op.attributes.AllKnown();
    for (int leaf = 0; leaf < expected.leaf_count(); ++leaf) {
      if (sees_layouts && arrays[leaf]->shape != expected.leaf(leaf))
        arrays[leaf] = writer.Op(Opcode::kCopy, expected.leaf(leaf), {arrays[leaf]});
    }
    Instruction copy = op;
    copy.control_predecessors.clear();
    copy.attributes.Erase("sharding");
    for (int i = 0; i < op.operand_count(); ++i) {
      copy.operands[i] = writer.Assemble(
          op.operand_shape(i), absl::MakeConstSpan(arrays).subspan(expected.first_leaf(i)));
    }
    return writer.computation().Add(std::move(copy));
  }

  // ---- Control flow.

  absl::StatusOr<DeviceValue> UnrollControl(const Instruction& op, const DeviceValue& operands,
                                            CopyWriter& writer) {
    if (op.Is(Opcode::kCall) || op.Is(Opcode::kFusion))
      return Unroll(*op.callee(), operands, writer);
    DeviceValue results(op.shape.leaf_count(), writer.OnNoDevice());
    if (op.Is(Opcode::kWhile)) {
      HLOV_RETURN_IF_ERROR(UnrollLoop(op, operands, writer.devices(), writer, results));
      return results;
    }
    for (const IntList& devices : ClassesOf(operands[0], writer.devices()))
      HLOV_RETURN_IF_ERROR(UnrollBranches(op, operands, devices, writer, results));
    return results;
  }

  // A callee of one parameter, whose root is still to be set.
  struct Callee {
    CopyWriter writer;
    DeviceValue results;
  };

  absl::StatusOr<Callee> UnrollCallee(const Computation& source, const Slots& slots,
                                      const IntList& devices) {
    CopyWriter writer = NewComputation(source, devices);
    const Instruction& parameter = *source.parameter(0);
    const DeviceValue arguments =
        slots.Unpack(writer, writer.Parameter(slots.TupleShape(parameter.shape)));
    writer.NameAfter(parameter);
    HLOV_ASSIGN_OR_RETURN(DeviceValue results, Unroll(source, arguments, writer));
    return Callee{.writer = std::move(writer), .results = std::move(results)};
  }

  static void NoteResults(const Instruction& op, Instruction* tuple, const Slots& slots,
                          const IntList& devices, CopyWriter& writer, DeviceValue& results) {
    Merge(slots.Unpack(writer, tuple), devices, results);
    writer.NameAfter(op, devices == writer.devices() ? std::nullopt : std::optional(devices[0]));
  }

  // Guesses that what devices share at the start they share on every trip, and tries again with
  // more slots for as long as a trip shows otherwise.
  absl::Status UnrollLoop(const Instruction& loop, const DeviceValue& initial,
                          const IntList& devices, CopyWriter& writer, DeviceValue& results) {
    Slots slots(initial, devices);
    HLOV_ASSIGN_OR_RETURN(Callee body, UnrollCallee(*loop.body(), slots, devices));
    while (slots.Refine(body.results)) {
      HLOV_ASSIGN_OR_RETURN(body, UnrollCallee(*loop.body(), slots, devices));
    }
    HLOV_ASSIGN_OR_RETURN(Callee condition, UnrollCallee(*loop.condition(), slots, devices));
    const std::vector<IntList> classes = ClassesOf(condition.results[0], devices);
    if (classes.size() > 1) {
      for (const IntList& each : classes)
        HLOV_RETURN_IF_ERROR(UnrollLoop(loop, initial, each, writer, results));
      return absl::OkStatus();
    }
    const std::vector<Computation*> callees = {
        Finish(condition.writer, condition.results[0][devices[0]], *loop.condition()->root()),
        Finish(body.writer, slots.Pack(body.writer, body.results), *loop.body()->root())};
    Instruction* state = slots.Pack(writer, initial);
    Instruction* copy =
        writer.Op(Opcode::kWhile, slots.TupleShape(loop.shape), {state}, {}, callees);
    NoteResults(loop, copy, slots, devices, writer, results);
    return absl::OkStatus();
  }

  // For devices that share the selector.
  absl::Status UnrollBranches(const Instruction& op, const DeviceValue& operands,
                              const IntList& devices, CopyWriter& writer, DeviceValue& results) {
    Instruction* selector = operands[0][devices[0]];
    InstructionList copied_operands = {selector};
    std::vector<Callee> branches;
    for (int64_t branch = 0; branch < std::ssize(op.callees); ++branch) {
      // A branch that these devices never take may well meet others.
      if (writer.IsKnownValue(selector) && branch != BranchTaken(op, selector->literals[0]))
        continue;
      const auto first = operands.begin() + FirstLeafOfBranchArgument(op, branch);
      const DeviceValue argument(first, first + op.operand_shape(1 + branch).leaf_count());
      const Slots slots(argument, devices);
      HLOV_ASSIGN_OR_RETURN(Callee callee, UnrollCallee(*op.callees[branch], slots, devices));
      branches.push_back(std::move(callee));
      copied_operands.push_back(slots.Pack(writer, argument));
    }
    Slots slots(branches[0].results, devices);
    for (const Callee& branch : branches) slots.Refine(branch.results);
    std::vector<Computation*> callees;
    for (Callee& branch : branches)
      callees.push_back(Finish(branch.writer, slots.Pack(branch.writer, branch.results), op));
    const Opcode opcode = writer.IsKnownValue(selector) ? Opcode::kCall : Opcode::kConditional;
    if (opcode == Opcode::kCall) copied_operands.erase(copied_operands.begin());
    Instruction* copy = writer.Op(opcode, slots.TupleShape(op.shape), copied_operands, {}, callees);
    NoteResults(op, copy, slots, devices, writer, results);
    return absl::OkStatus();
  }

  // The new computations are added to it, and call its reducers and the like.
  Module module_;
  const EntryForm& form_;
  const DeviceCounts counts_;
  const bool is_global_;
  const Effects effects_;
  int64_t copies_ = 0;
  std::optional<std::string> doubt_;
};

}  // namespace

absl::StatusOr<Unrolled> UnrollDevices(const Module& module, const EntryForm& form) {
  return Unroller(module, form).Run();
}

}  // namespace hlov
