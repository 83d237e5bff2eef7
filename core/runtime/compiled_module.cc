// A file is the magic line, the version and a CRC-32 of the rest as little-endian u32, and CBOR.
#include "hlov/core/runtime/compiled_module.h"

#include <absl/strings/match.h>
#include <nlohmann/json.hpp>
#include <zlib.h>

template <>
struct nlohmann::adl_serializer<hlov::Bytes> {
  static void to_json(json& out, const hlov::Bytes& bytes) { out = json::binary(bytes); }
  static void from_json(const json& in, hlov::Bytes& bytes) { bytes = in.get_binary(); }
};

// A variant is a pair: the position of its alternative, and that value.
template <typename... Types>
struct nlohmann::adl_serializer<std::variant<Types...>> {
  using Variant = std::variant<Types...>;

  static void to_json(json& out, const Variant& value) {
    json held = std::visit([](const auto& alternative) { return json(alternative); }, value);
    out = json::array({value.index(), std::move(held)});
  }

  template <size_t kPosition = 0>
  static void from_json(const json& in, Variant& value) {
    if (in.at(0) == kPosition) {
      value = in.at(1).get<std::variant_alternative_t<kPosition, Variant>>();
    } else if constexpr (kPosition + 1 < sizeof...(Types)) {
      from_json<kPosition + 1>(in, value);
    }
  }
};

// NOLINTBEGIN(misc-use-internal-linkage): the library finds these by their namespaces.
namespace hlov {

using nlohmann::json;

// Ops and types go by name, so that their tables can grow.
void to_json(json& out, Opcode opcode) { out = std::string(Info(opcode).name); }
void from_json(const json& in, Opcode& opcode) { opcode = OpcodeNamed(in.get<std::string>()); }
void to_json(json& out, ElementType type) { out = std::string(Name(type)); }
void from_json(const json& in, ElementType& type) {
  type = ElementTypeNamed(in.get<std::string>()).value_or(ElementType::kOpaque);
}

void to_json(json& out, const Shape& shape) {
  if (shape.is_tuple()) {
    out = shape.elements();
  } else {
    out = json{{"type", shape.type()},
               {"dimensions", shape.dimensions()},
               {"layout", shape.minor_to_major()}};
  }
}
void from_json(const json& in, Shape& shape) {
  if (in.is_array()) {
    shape = Shape::Tuple(in.get<std::vector<Shape>>());
  } else {
    shape = Shape::Array(in.at("type"), in.at("dimensions").get<IntList>(),
                         in.at("layout").get<IntList>(), {});
  }
}

// The names of these fields are the keys in the file, so a field cannot be renamed.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WindowDimension, size, stride, pad_low, pad_high, base_dilation,
                                   window_dilation, reversed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GemmSpec, type, batches, m, n, k, lhs_column_major,
                                   rhs_column_major, accumulate)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ConvolutionSpec, input, kernel, output, window)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FftSpec, operand, result, lengths, inverse)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TopKSpec, rows, length, k, largest)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SortSpec, rows, length, element_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KeySortSpec, sort, key_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HostSpec, opcode, instruction, channel, target, config, operands,
                                   result)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Collective, opcode, operands, groups, group_of_device, senders,
                                   dimension)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ExchangeSpec, collective, instruction, first_operand,
                                   first_result)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceIdSpec, by_device)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DynamicDimension, leaf, dimension)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PaddedEntry, arguments, results)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NativeCode::Pointer, offset, symbol, addend)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NativeCode, architecture, features, image, pointers, functions)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CpuProgram, code, routines)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BufferPlan::Allocation, kind, size, parameter, parameter_leaf,
                                   live_out)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ExecutableLayout::Constant, allocation, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ExecutableLayout::Port, shape, allocation)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ExecutableLayout, allocations, constants, arguments, results,
                                   devices, padded)

namespace gpu {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Region, offset, size, base)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Kernel, name, blocks, threads, shared_bytes,
                                                frame_bytes, is_cooperative)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MatmulSpec, lhs_type, rhs_type, result_type, batches, m, n, k,
                                   lhs_column_major, rhs_column_major, allows_tf32, addend)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CudnnSpec, kind, type, x, w, y, padding, strides, dilations,
                                   groups, allows_tf32)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CufftSpec, input_type, result_type, batches, lengths, inverse)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CholeskySpec, type, size, lower)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TriangularSolveSpec, type, rows, columns, left_side, lower,
                                   unit_diagonal, transposes_a, conjugates_a)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Step, kind, index, numbers, regions, sequences)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Program, allocations, address_table, arena_bytes, kernels,
                                   routines, steps, ptx, simulation)
}  // namespace gpu

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CompiledModule, layout, program)
// NOLINTEND(misc-use-internal-linkage)

namespace {

constexpr absl::string_view kMagic = "hlov executable\n";
constexpr size_t kWordBytes = 4;
constexpr absl::string_view kCutOffOrDamaged = "this executable is cut off or damaged";

std::string LittleEndian(uint32_t value) {
  std::string bytes;
  for (size_t i = 0; i < kWordBytes; ++i) bytes += static_cast<char>(value >> (8 * i));
  return bytes;
}

// It was for one device and static sizes, and without LAPACK.
void UpgradeFromVersion1(json& contents) {
  contents.at("layout")["devices"] = 1;
  contents.at("layout")["padded"] = PaddedEntry();
  for (json& routine : contents.at("program").at(1).at("routines")) {
    if (routine.at(0) == RoutineSpec(HostSpec()).index()) routine.at(1)["config"] = "";
  }
}

// Its GPU kernels knew only the arena. So steps copy the arguments into it, and the results out.
void UpgradeFromVersion2(json& contents) {
  using gpu::Region;
  using gpu::Step;
  json& program = contents.at("program").at(1);
  if (!program.contains("offsets")) return;
  const std::vector<BufferPlan::Allocation> allocations = contents.at("layout").at("allocations");
  gpu::Steps steps = program.at("steps");
  std::vector<Region> regions;
  for (int i = 0; i < std::ssize(allocations); ++i) {
    const BufferPlan::Allocation& allocation = allocations[i];
    const Region in_arena{.offset = program.at("offsets").at(i), .size = allocation.size};
    const Region given{.size = allocation.size, .base = i};
    regions.push_back(allocation.is_argument_or_result() ? given : in_arena);
    if (allocation.size == 0) continue;
    if (allocation.kind == BufferPlan::Allocation::Kind::kParameter)
      steps.insert(steps.begin(), {.kind = Step::Kind::kCopy, .regions = {given, in_arena}});
    if (allocation.live_out)
      steps.push_back({.kind = Step::Kind::kCopy, .regions = {in_arena, given}});
  }
  const Region table{.offset = program.at("arena_bytes"),
                     .size = std::ssize(allocations) * gpu::kAddressBytes};
  program["steps"] = steps;
  program["allocations"] = regions;
  program["address_table"] = table;
  program["arena_bytes"] = table.offset + table.size;
}

gpu::CallSpec CallOfVersion4(const RoutineSpec& routine) {
  if (const auto* gemm = std::get_if<GemmSpec>(&routine)) {
    using enum gpu::MatmulSpec::Addend;
    return gpu::MatmulSpec{.lhs_type = gemm->type,
                           .rhs_type = gemm->type,
                           .result_type = gemm->type,
                           .batches = gemm->batches,
                           .m = gemm->m,
                           .n = gemm->n,
                           .k = gemm->k,
                           .lhs_column_major = gemm->lhs_column_major,
                           .rhs_column_major = gemm->rhs_column_major,
                           .addend = gemm->accumulate ? kMatrix : kNone};
  }
  const auto* convolution = std::get_if<ConvolutionSpec>(&routine);
  if (!convolution) return std::get<HostSpec>(routine);
  gpu::CudnnSpec spec{.x = convolution->input, .w = convolution->kernel, .y = convolution->output};
  Window window = convolution->window;
  if (window.size() == 1) {
    window.emplace_back();
    for (IntList* sizes : {&spec.x, &spec.w, &spec.y}) sizes->push_back(1);
  }
  for (const WindowDimension& dimension : window) {
    spec.padding.push_back(dimension.pad_low);
    spec.strides.push_back(dimension.stride);
    spec.dilations.push_back(dimension.window_dilation);
  }
  return spec;
}

// Its GPU programs described library calls as the CPU's do.
void UpgradeFromVersion4(json& contents) {
  json& program = contents.at("program").at(1);
  if (!program.contains("kernels")) return;
  for (json& routine : program.at("routines")) routine = CallOfVersion4(routine.get<RoutineSpec>());
}

std::string Checksum(absl::string_view bytes) {
  return LittleEndian(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

}  // namespace

bool LooksLikeExecutable(absl::string_view bytes) { return absl::StartsWith(bytes, kMagic); }

std::string Serialize(const CompiledModule& compiled) {
  std::string body;
  json::to_cbor(compiled, body);
  return absl::StrCat(kMagic, LittleEndian(kExecutableVersion), Checksum(body), body);
}

absl::StatusOr<CompiledModule> Deserialize(absl::string_view bytes) {
  if (!LooksLikeExecutable(bytes)) return Invalid("this is not a file that `hlov compile` wrote");
  bytes.remove_prefix(kMagic.size());
  if (bytes.size() < 2 * kWordBytes) return Invalid(kCutOffOrDamaged);
  const absl::string_view version = bytes.substr(0, kWordBytes);
  const absl::string_view checksum = bytes.substr(kWordBytes, kWordBytes);
  const absl::string_view body = bytes.substr(2 * kWordBytes);
  uint32_t number = 1;
  while (number <= kExecutableVersion && version != LittleEndian(number)) ++number;
  if (number > kExecutableVersion) {
    return Invalid("this executable is of a later version than ", kExecutableVersion,
                   ", so it needs a later hlov");
  }
  if (checksum != Checksum(body)) return Invalid(kCutOffOrDamaged);
  try {
    json contents = json::from_cbor(body.begin(), body.end());
    if (number <= 1) UpgradeFromVersion1(contents);
    if (number <= 2) UpgradeFromVersion2(contents);
    // Version 4 only adds to version 3.
    if (number <= 4) UpgradeFromVersion4(contents);
    return contents.get<CompiledModule>();
  } catch (const std::exception& error) {
    return Invalid("this executable is damaged: ", error.what());
  }
}

}  // namespace hlov
