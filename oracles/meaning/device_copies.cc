#include "hlov/oracles/meaning/device_copies.h"

#include "hlov/core/text/literal_text.h"

namespace hlov {
namespace {

Instruction* SliceUnlessWhole(Builder& builder, Instruction* array, IntSpan start, IntSpan sizes) {
  if (IntSpan(array->shape.dimensions()) == sizes) return array;
  return builder.Slice(array, start, sizes);
}

Instruction* Concatenate(Builder& builder, const InstructionList& pieces, int64_t dimension) {
  if (pieces.size() == 1) return pieces[0];
  return builder.Op(Opcode::kConcatenate, pieces, {{attr::kDimensions, {dimension}}});
}

}  // namespace

CopyWriter::CopyWriter(Module& module, absl::string_view name, IntList devices,
                       int64_t device_count)
    : Builder(*module.AddComputation(name)),
      devices_(std::move(devices)),
      device_count_(device_count) {}

DeviceArray CopyWriter::OnAllDevices(Instruction* array) const {
  DeviceArray copies = OnNoDevice();
  for (const int64_t device : devices_) copies[device] = array;
  return copies;
}

bool CopyWriter::IsShared(const DeviceArray& array) const {
  return absl::c_all_of(devices_, [&](int64_t each) { return array[each] == array[devices_[0]]; });
}

DeviceValue CopyWriter::ForEachDevice(const Instruction& source,
                                      absl::FunctionRef<Inputs(int64_t)> inputs_of,
                                      absl::FunctionRef<Instruction*(const Inputs&)> make) {
  std::vector<std::pair<Inputs, IntList>> classes;
  absl::flat_hash_map<std::pair<InstructionList, IntList>, size_t> class_numbers;
  for (const int64_t device : devices_) {
    Inputs inputs = inputs_of(device);
    const auto [entry, is_new] =
        class_numbers.try_emplace({inputs.arrays, inputs.numbers}, classes.size());
    if (is_new) classes.emplace_back(std::move(inputs), IntList());
    classes[entry->second].second.push_back(device);
  }
  DeviceValue value;
  for (const auto& [inputs, members] : classes) {
    Instruction* copy = make(inputs);
    value.resize(copy->shape.leaf_count(), OnNoDevice());
    for (int leaf = 0; leaf < std::ssize(value); ++leaf) {
      Instruction* array = Leaf(copy, leaf);
      for (const int64_t device : members) value[leaf][device] = array;
    }
    NameAfter(source, classes.size() == 1 ? std::nullopt : std::optional(members[0]));
  }
  return value;
}

void CopyWriter::NameAfter(const Instruction& source, std::optional<int64_t> device) {
  const std::string base = device ? absl::StrCat(source.name, "_on", *device) : source.name;
  for (Instruction* op : absl::MakeConstSpan(computation().instructions()).subspan(named_count_)) {
    // Only a true copy takes the name itself, by which the two modules of a step are matched.
    op->name = op->opcode == source.opcode ? base : absl::StrCat(base, "_", op->op_name());
    while (const int earlier_uses = uses_of_name_[op->name]++)
      absl::StrAppend(&op->name, "_", earlier_uses);
    op->line = source.line;
    op->column = source.column;
    if (!source[attr::kMetadata].empty())
      op->attributes.Set({attr::kMetadata, source[attr::kMetadata]});
  }
  named_count_ = computation().size();
}

Instruction* CopyWriter::KnownValue(const Literal& value) {
  Instruction*& constant = known_values_[LiteralText(value)];
  if (!constant) constant = Constant(value);
  is_known_value_.insert(constant);
  return constant;
}

DeviceArray CopyWriter::Cut(const Instruction& source, const DeviceArray& whole,
                            const Tiling& tiling) {
  const auto inputs_of = [&](int64_t device) {
    return Inputs{.arrays = {whole[device]}, .numbers = tiling.tiles[device]};
  };
  const auto cut = [&](const Inputs& inputs) {
    IntList sizes = inputs.arrays[0]->shape.dimensions();
    IntList start = inputs.numbers;
    for (size_t i = 0; i < sizes.size(); ++i) {
      sizes[i] /= tiling.tile_counts[i];
      start[i] *= sizes[i];
    }
    return SliceUnlessWhole(*this, inputs.arrays[0], start, sizes);
  };
  return ForEachDevice(source, inputs_of, cut)[0];
}

Instruction* CopyWriter::Join(const DeviceArray& tiles, const Tiling& tiling) {
  InstructionList pieces(Product(tiling.tile_counts));
  for (const int64_t device : devices_) {
    Instruction*& piece = pieces[RowMajorOffset(tiling.tiles[device], tiling.tile_counts)];
    if (!piece) piece = tiles[device];
  }
  if (absl::c_linear_search(pieces, nullptr)) return nullptr;
  for (int64_t dimension = std::ssize(tiling.tile_counts) - 1; dimension >= 0; --dimension) {
    const int64_t count = tiling.tile_counts[dimension];
    InstructionList rows;
    for (auto* first = pieces.begin(); first != pieces.end(); first += count)
      rows.push_back(Concatenate(*this, InstructionList(first, first + count), dimension));
    pieces = std::move(rows);
  }
  return pieces[0];
}

absl::StatusOr<DeviceValue> CopyWriter::Exchange(const Instruction& op,
                                                 const Collective& collective,
                                                 const DeviceValue& operands) {
  for (const IntList& group : collective.groups) {
    const auto is_here = [&](int64_t device) { return Contains(devices_, device); };
    if (absl::c_any_of(group, is_here) && !absl::c_all_of(group, is_here)) {
      return Unsupported("the devices ", AttributeText(group),
                         " were not shown to take the same branches and trips on their way to it");
    }
  }
  DeviceValue results;
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
    const Shape& shape = op.shape.leaf(leaf);
    const auto inputs_of = [&](int64_t device) {
      Inputs inputs{.numbers = collective.PieceStart(device, leaf)};
      for (const auto& [source, operand] : collective.SourcesOf(device, leaf))
        inputs.arrays.push_back(operands[operand][source]);
      return inputs;
    };
    const auto make = [&](const Inputs& inputs) {
      if (inputs.arrays.empty())
        return Broadcast(Constant(Literal(Shape::Scalar(shape.type()))), shape);
      const Shape piece = collective.PieceShape(devices_[0], leaf);
      InstructionList pieces;
      for (Instruction* array : inputs.arrays)
        pieces.push_back(SliceUnlessWhole(*this, array, inputs.numbers, piece.dimensions()));
      if (!collective.reduces()) return Concatenate(*this, pieces, collective.dimension);
      Instruction* total = pieces[0];
      for (Instruction* next : absl::MakeConstSpan(pieces).subspan(1)) {
        total = Op(Opcode::kMap, {total, next}, {{attr::kDimensions, Sequence(shape.rank())}},
                   op.callees);
      }
      return total;
    };
    results.push_back(ForEachDevice(op, inputs_of, make)[0]);
  }
  return results;
}

Slots::Slots(const DeviceValue& value, IntList devices) : devices_(std::move(devices)) {
  for (const DeviceArray& array : value) leaders_.emplace_back(array.size(), devices_[0]);
  Refine(value);
}

bool Slots::Refine(const DeviceValue& value) {
  bool has_split = false;
  for (size_t leaf = 0; leaf < value.size(); ++leaf) {
    absl::flat_hash_map<std::pair<int64_t, const Instruction*>, int64_t> first_devices;
    for (const int64_t device : devices_) {
      int64_t& leader = leaders_[leaf][device];
      const int64_t first =
          first_devices.try_emplace({leader, value[leaf][device]}, device).first->second;
      if (first != leader) has_split = true;
      leader = first;
    }
  }
  return has_split;
}

Shape Slots::TupleShape(const Shape& shape) const {
  std::vector<Shape> elements;
  for (int leaf = 0; leaf < shape.leaf_count(); ++leaf) {
    for (const int64_t device : devices_) {
      if (leaders_[leaf][device] == device) elements.push_back(shape.leaf(leaf));
    }
  }
  return Shape::Tuple(std::move(elements));
}

Instruction* Slots::Pack(CopyWriter& writer, const DeviceValue& value) const {
  InstructionList elements;
  for (size_t leaf = 0; leaf < value.size(); ++leaf) {
    for (const int64_t device : devices_) {
      if (leaders_[leaf][device] == device) elements.push_back(value[leaf][device]);
    }
  }
  return writer.Tuple(std::move(elements));
}

DeviceValue Slots::Unpack(CopyWriter& writer, Instruction* tuple) const {
  DeviceValue value;
  int64_t slot = 0;
  for (const IntList& leaders : leaders_) {
    DeviceArray& array = value.emplace_back(writer.OnNoDevice());
    for (const int64_t device : devices_) {
      if (leaders[device] == device) {
        array[device] = writer.Element(tuple, slot);
        ++slot;
      } else {
        array[device] = array[leaders[device]];
      }
    }
  }
  return value;
}

}  // namespace hlov
