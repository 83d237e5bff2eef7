#include "hlov/core/text/device_text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>

#include "hlov/core/base/limits.h"
#include "hlov/core/ir/op_views.h"

namespace hlov {
namespace {

// Errors are sticky in the scanner. After one, each function here gives something harmless.

IntList ReadIntegers(Scanner& in, absl::string_view open, absl::string_view close) {
  IntList list;
  in.List(open, close, [&] { list.push_back(in.Integer()); });
  return list;
}

// The sizes of an array of devices.
IntList CheckedSizes(Scanner& in, IntList sizes) {
  int64_t count = 1;
  for (const int64_t size : sizes) {
    if (size < 1 || size > kMaxDevices / count) {
      in.Expected("a number of devices");
      return {};
    }
    count *= size;
  }
  return sizes;
}

// The elements of an array with these sizes, in the order of its transpose.
IntList Transposed(IntSpan elements, IntSpan sizes, IntSpan permutation) {
  const IntList inverse = InversePermutation(permutation);
  IntList transposed;
  ForEachIndex(Pick(sizes, permutation), [&](const IntList& index) {
    transposed.push_back(elements[RowMajorOffset(Pick(index, inverse), sizes)]);
  });
  return transposed;
}

// Reads `[2,2]T(1,0)`, or the same as `0,2,1,3`. They must be the first `count` devices.
IntList ReadDevices(Scanner& in, int64_t count) {
  IntList devices;
  if (in.Peek() == '[') {
    const IntList sizes = CheckedSizes(in, ReadIntegers(in, "[", "]"));
    const IntList order = in.Accept("T") ? ReadIntegers(in, "(", ")") : Sequence(std::ssize(sizes));
    if (order.size() == sizes.size() && IsPermutation(order))
      devices = Transposed(Sequence(Product(sizes)), sizes, order);
  } else {
    do {
      devices.push_back(in.Integer());
    } while (in.ok() && in.Accept(","));
  }
  IntList sorted = devices;
  absl::c_sort(sorted);
  if (sorted == Sequence(count)) return devices;
  in.Expected("each device once");
  return Sequence(count);
}

struct Mesh {
  // A part of an axis, as `"x":(2)4` is the middle of an axis that is split into 2, 4 and the rest.
  struct Axis {
    // Of the places in the mesh, in row-major order.
    int64_t CoordinateAt(int64_t place) const { return place / stride % size; }

    int64_t stride = 1;
    int64_t size = 1;
  };

  std::vector<std::string> names;
  IntList sizes;
  // By place.
  IntList devices;
};

// Quotes are no part of it, whichever kind they are.
std::string ReadAxisName(Scanner& in) {
  const char quote = in.Peek();
  if (quote != '\'' && quote != '"') return std::string(in.Word());
  in.Expect({&quote, 1});
  std::string name(in.TakeWhile([&](char c) { return c != quote; }));
  in.Expect({&quote, 1});
  return name;
}

// Reads `['x'=2,'y'=2]`, and then any `, device_ids=` in these brackets.
Mesh ReadMesh(Scanner& in, absl::string_view open, absl::string_view close) {
  Mesh mesh;
  in.List("[", "]", [&] {
    mesh.names.push_back(ReadAxisName(in));
    in.Expect("=");
    mesh.sizes.push_back(in.Integer());
  });
  mesh.sizes = CheckedSizes(in, mesh.sizes);
  mesh.names.resize(mesh.sizes.size());
  mesh.devices = Sequence(Product(mesh.sizes));
  if (in.Accept(",")) {
    in.Expect("device_ids=");
    in.Expect(open);
    mesh.devices = ReadDevices(in, Product(mesh.sizes));
    in.Expect(close);
  }
  return mesh;
}

// Reads `{'x','y':(1)2}`. Shardy's `?` only allows for more axes.
std::vector<Mesh::Axis> ReadAxes(Scanner& in, const Mesh& mesh) {
  std::vector<Mesh::Axis> axes;
  int64_t places = 1;
  in.List("{", "}", [&] {
    if (in.Accept("?")) return;
    const size_t number = absl::c_find(mesh.names, ReadAxisName(in)) - mesh.names.begin();
    if (number == mesh.names.size()) return in.Expected("an axis of the mesh");
    const int64_t whole = mesh.sizes[number];
    int64_t outer = 1;
    int64_t size = whole;
    if (in.Accept(":(")) {
      outer = in.Integer();
      in.Expect(")");
      size = in.Integer();
    }
    const bool divides = outer > 0 && size > 0 && whole % outer == 0 && whole / outer % size == 0;
    if (!divides || places * size > std::ssize(mesh.devices))
      return in.Expected("a part of an axis");
    places *= size;
    const int64_t stride = Product(IntSpan(mesh.sizes).subspan(number + 1));
    axes.push_back({.stride = stride * (whole / outer / size), .size = size});
  });
  return axes;
}

int64_t PlacesAlong(absl::Span<const Mesh::Axis> axes) {
  int64_t places = 1;
  for (const Mesh::Axis& axis : axes) places *= axis.size;
  return places;
}

// The first axis is the most significant.
int64_t CoordinateAlong(absl::Span<const Mesh::Axis> axes, int64_t place) {
  int64_t coordinate = 0;
  for (const Mesh::Axis& axis : axes)
    coordinate = coordinate * axis.size + axis.CoordinateAt(place);
  return coordinate;
}

// The devices that differ only along the axes form a group.
std::vector<IntList> GroupsAlong(const Mesh& mesh, absl::Span<const Mesh::Axis> axes) {
  std::map<int64_t, IntList> by_first_place;
  for (int64_t place = 0; place < std::ssize(mesh.devices); ++place) {
    int64_t first = place;
    for (const Mesh::Axis& axis : axes) first -= axis.CoordinateAt(place) * axis.stride;
    IntList& group = by_first_place[first];
    group.resize(PlacesAlong(axes));
    group[CoordinateAlong(axes, place)] = mesh.devices[place];
  }
  std::vector<IntList> groups;
  for (auto& [first, group] : by_first_place) groups.push_back(std::move(group));
  return groups;
}

std::optional<std::vector<IntList>> GroupsIn(absl::string_view text) {
  Scanner in(text, "");
  std::vector<IntList> groups;
  if (in.Accept("mesh")) {
    const Mesh mesh = ReadMesh(in, "(", ")");
    groups = GroupsAlong(mesh, ReadAxes(in, mesh));
  } else if (in.Peek() == '[') {
    const IntList sizes = CheckedSizes(in, ReadIntegers(in, "[", "]"));
    if (sizes.size() != 2) return std::nullopt;
    in.Expect("<=");
    const IntList devices = ReadDevices(in, Product(sizes));
    for (const auto* first = devices.begin(); first != devices.end(); first += sizes[1])
      groups.emplace_back(first, first + sizes[1]);
  } else {
    in.List("{", "}", [&] { groups.push_back(ReadIntegers(in, "{", "}")); });
  }
  if (!in.ok() || !in.AtEnd()) return std::nullopt;
  return groups;
}

// Reads what is inside the braces of `{devices=[2,1,2]<=[4] last_tile_dim_replicate}`. Dimensions
// past the array's own only list the devices that share a tile.
Tiling ReadTiling(Scanner& in, int64_t rank) {
  if (in.Accept("replicated") || in.Accept("manual")) {
    while (in.ok() && in.Peek() != '}') in.Balanced();
    return {.tile_counts = IntList(rank, 1)};
  }
  in.Expect("devices=");
  const IntList sizes = CheckedSizes(in, ReadIntegers(in, "[", "]"));
  in.Accept("<=");
  const IntList devices = ReadDevices(in, Product(sizes));
  // The sum of such tiles is the array.
  const size_t rest = in.Mark();
  while (in.ok() && in.Peek() != '}') in.Balanced();
  if (std::ssize(sizes) < rank || absl::StrContains(in.TextSince(rest), "unreduced"))
    in.Expected("tiles of the array");
  if (!in.ok()) return {};
  Tiling tiling{.tile_counts = IntList(sizes.begin(), sizes.begin() + rank)};
  tiling.tiles.resize(devices.size());
  for (int64_t place = 0; place < std::ssize(devices); ++place) {
    tiling.tiles[devices[place]] = RowMajorIndex(place, sizes);
    tiling.tiles[devices[place]].resize(rank);
  }
  return tiling;
}

// A tiling that names no device has no tiles yet.
absl::StatusOr<std::vector<Tiling>> ReadXlaShardings(const Instruction& op) {
  const AttributeValue* attribute = op.attributes.Find("sharding");
  const std::string text = attribute ? AttributeText(*attribute) : "{replicated}";
  std::vector<Tiling> tilings;
  Scanner in(text, "");
  in.Expect("{");
  const size_t first = in.Mark();
  const bool is_list = in.Peek() == '{';
  for (const Shape& leaf : op.shape.leaves()) {
    if (is_list) {
      in.Expect("{");
    } else if (in.ok()) {
      in.Rewind(first);
    }
    tilings.push_back(ReadTiling(in, leaf.rank()));
    in.Expect("}");
    in.Accept(",");
  }
  if (!in.ok()) return Unsupported("hlov cannot read the sharding ", text);
  return tilings;
}

// What follows `key=` in the frontend attributes, without the escapes of its quotes.
std::string FrontendText(const Attributes& attributes, absl::string_view key) {
  const AttributeValue* value = attributes.Find("frontend_attributes");
  if (!value) return "";
  const std::string text = absl::StrReplaceAll(AttributeText(*value), {{"\\\"", "\""}});
  const size_t start = text.find(absl::StrCat(key, "="));
  return start == std::string::npos ? "" : text.substr(start + key.size() + 1);
}

// Reads `@mesh` or `mesh<["x"=2]>`.
Mesh ReadShardyMesh(Scanner& in, const Module& module) {
  if (in.Accept("mesh<")) {
    Mesh mesh = ReadMesh(in, "[", "]");
    in.Expect(">");
    return mesh;
  }
  in.Expect("@");
  const std::string name(in.Word());
  const std::string meshes = FrontendText(module.attributes, "xla.sdy.meshes");
  for (const absl::string_view before : {"{", " "}) {
    const std::string heading = absl::StrCat(before, name, " = #sdy.mesh<");
    const size_t start = meshes.find(heading);
    if (start == std::string::npos) continue;
    Scanner definition(absl::string_view(meshes).substr(start + heading.size()), "");
    Mesh mesh = ReadMesh(definition, "[", "]");
    if (definition.ok()) return mesh;
  }
  in.Expected("a mesh of the header");
  return {};
}

// Reads `<@mesh, [{"x"}, {}]>`.
Tiling ReadShardyTiling(Scanner& in, const Module& module) {
  in.Expect("<");
  const Mesh mesh = ReadShardyMesh(in, module);
  in.Expect(",");
  Tiling tiling{.tiles = std::vector<IntList>(mesh.devices.size())};
  in.List("[", "]", [&] {
    const std::vector<Mesh::Axis> axes = ReadAxes(in, mesh);
    tiling.tile_counts.push_back(PlacesAlong(axes));
    for (int64_t place = 0; place < std::ssize(mesh.devices); ++place)
      tiling.tiles[mesh.devices[place]].push_back(CoordinateAlong(axes, place));
  });
  if (in.Accept(", replicated=")) ReadAxes(in, mesh);
  in.Expect(">");
  return tiling;
}

// How the whole arrays are sharded, by all axes.
absl::StatusOr<std::vector<Tiling>> ReadBorderShardings(const Instruction& border) {
  const bool enters = EntersShardMap(border);
  if (!absl::StartsWith(CustomCallTarget(border), "xla.sdy.")) {
    if (border.operand_count() != 1) return Unsupported("it should have one operand");
    return ReadXlaShardings(enters ? *border.operand(0) : border);
  }
  const std::string text =
      FrontendText(border.attributes, enters ? "xla.sdy.in_shardings" : "xla.sdy.out_shardings");
  std::vector<Tiling> tilings;
  Scanner in(text, "");
  in.Expect("\"#sdy.sharding_per_value<");
  in.List("[", "]", [&] { tilings.push_back(ReadShardyTiling(in, border.parent->module())); });
  if (!in.ok()) return Unsupported("hlov cannot read its shardings");
  return tilings;
}

absl::Status FitToDevices(std::vector<Tiling>& tilings, int64_t devices) {
  for (Tiling& tiling : tilings) {
    if (tiling.tiles.empty()) tiling = Tiling::Whole(std::ssize(tiling.tile_counts), devices);
    if (std::ssize(tiling.tiles) != devices)
      return Unsupported("a sharding is for ", tiling.tiles.size(), " devices, not ", devices);
  }
  return absl::OkStatus();
}

// Manual axes are major to the others, so neighbouring tiles make up a shard.
absl::Status CoarsenToShards(Tiling& tiling, const Shape& whole, const Shape& shard) {
  absl::Status misfit = Unsupported("its sharding does not cut ", whole.ToString(),
                                    " into shards of ", shard.ToString());
  if (whole.type() != shard.type() || whole.rank() != shard.rank()) return misfit;
  if (whole.rank() != std::ssize(tiling.tile_counts)) return misfit;
  for (int64_t i = 0; i < whole.rank(); ++i) {
    const int64_t shards = shard.dimension(i) == 0 ? 1 : whole.dimension(i) / shard.dimension(i);
    if (shards == 0 || shards * shard.dimension(i) != whole.dimension(i)) return misfit;
    if (tiling.tile_counts[i] % shards != 0) return misfit;
    for (IntList& tile : tiling.tiles) tile[i] /= tiling.tile_counts[i] / shards;
    tiling.tile_counts[i] = shards;
  }
  return absl::OkStatus();
}

}  // namespace

DeviceGroups ReadDeviceGroups(Scanner& in) {
  const size_t start = in.Mark();
  if (absl::StartsWith(in.Balanced(), "mesh[")) {
    if (in.Accept(", device_ids=")) in.Balanced();
    in.Balanced();
  }
  if (!in.ok()) return {};
  const absl::string_view text = in.TextSince(start);
  return {.groups = GroupsIn(text), .text = std::string(text)};
}

Tiling Tiling::Whole(int64_t rank, int64_t devices) {
  return {.tile_counts = IntList(rank, 1), .tiles = std::vector<IntList>(devices, IntList(rank))};
}

int64_t FirstHolder(const Tiling& tiling, int64_t device) {
  const int64_t partition = device % std::ssize(tiling.tiles);
  const auto first = absl::c_find(tiling.tiles, tiling.tiles[partition]);
  return device - partition + (first - tiling.tiles.begin());
}

absl::StatusOr<std::vector<Tiling>> TilingsOf(const Instruction& op, int64_t devices) {
  HLOV_ASSIGN_OR_RETURN(std::vector<Tiling> tilings, ReadXlaShardings(op));
  HLOV_RETURN_IF_ERROR(FitToDevices(tilings, devices));
  return tilings;
}

absl::StatusOr<std::vector<Tiling>> TilingsAtBorder(const Instruction& border, int64_t devices) {
  Shape wholes = Shape::Tuple(OperandShapes(border));
  Shape shards = border.shape;
  if (LeavesShardMap(border)) std::swap(wholes, shards);
  if (wholes.leaf_count() != shards.leaf_count())
    return Unsupported("it should have a result for each operand");

  std::vector<Tiling> tilings;
  // With nothing cut, a sharding has nothing to say, and may well be of a kind that hlov cannot
  // read.
  if (absl::c_equal(wholes.leaves(), shards.leaves(), std::mem_fn(&Shape::Compatible))) {
    for (const Shape& leaf : wholes.leaves())
      tilings.push_back(Tiling::Whole(leaf.rank(), devices));
    return tilings;
  }
  HLOV_ASSIGN_OR_RETURN(tilings, ReadBorderShardings(border));
  if (std::ssize(tilings) != wholes.leaf_count())
    return Unsupported("it should have a sharding for each operand");
  HLOV_RETURN_IF_ERROR(FitToDevices(tilings, devices));
  for (int leaf = 0; leaf < wholes.leaf_count(); ++leaf)
    HLOV_RETURN_IF_ERROR(CoarsenToShards(tilings[leaf], wholes.leaf(leaf), shards.leaf(leaf)));
  return tilings;
}

absl::StatusOr<int64_t> DevicesAtBorder(const Instruction& border) {
  HLOV_ASSIGN_OR_RETURN(const std::vector<Tiling> tilings, ReadBorderShardings(border));
  int64_t devices = 1;
  for (const Tiling& tiling : tilings) devices = std::max(devices, std::ssize(tiling.tiles));
  return devices;
}

}  // namespace hlov
