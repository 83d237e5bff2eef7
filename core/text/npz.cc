#include "hlov/core/text/npz.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <zip.h>

#include "hlov/core/base/files.h"
#include "hlov/core/base/limits.h"
#include "hlov/core/ir/devices.h"
#include "hlov/core/text/npy.h"

namespace hlov {
namespace {

constexpr zip_flags_t kNoFlags = 0;

// Members are dated 1980-01-01, so that equal arrays give equal bytes. The month starts at bit 5.
constexpr zip_uint16_t kFixedDosDate = (1 << 5) | 1;

// The caller keeps the bytes, and frees the source unless an archive takes it over.
zip_source_t* SourceOver(absl::string_view bytes) {
  return zip_source_buffer_create(bytes.data(), bytes.size(), /*freep=*/0, /*error=*/nullptr);
}

std::string ContentsOf(zip_source_t* source) {
  zip_stat_t stat;
  HLOV_CHECK(zip_source_stat(source, &stat) == 0);
  HLOV_CHECK(zip_source_open(source) == 0);
  std::string bytes(stat.size, '\0');
  HLOV_CHECK(zip_source_read(source, bytes.data(), bytes.size()) == std::ssize(bytes));
  zip_source_close(source);
  return bytes;
}

// libzip writes nothing for an archive without members. That is an end record alone, with zeros
// after its signature.
std::string EmptyArchive() {
  constexpr size_t kEndRecordBytes = 22;
  std::string record = "PK\x05\x06";
  record.resize(kEndRecordBytes);
  return record;
}

// The members' names without `.npy`, by index.
std::vector<std::string> KeysOf(zip_t* archive) {
  std::vector<std::string> keys;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive, kNoFlags); ++i) {
    const char* name = zip_get_name(archive, i, kNoFlags);
    keys.push_back(std::filesystem::path(name ? name : "").stem());
  }
  return keys;
}

absl::StatusOr<Literal> ReadMember(zip_t* archive, zip_uint64_t member) {
  zip_stat_t stat;
  if (zip_stat_index(archive, member, kNoFlags, &stat) != 0) return Invalid(zip_strerror(archive));
  if (stat.size > kMaxFileBytes) return OverLimit("it is larger than 2 GiB");
  zip_file_t* file = zip_fopen_index(archive, member, kNoFlags);
  if (!file) return Invalid(zip_strerror(archive));
  const absl::Cleanup close = [&] { zip_fclose(file); };
  // Asking for one byte more reaches the end, where the checksum is tested.
  std::string contents(stat.size + 1, '\0');
  const zip_int64_t read = zip_fread(file, contents.data(), contents.size());
  const bool reached_end = read >= 0 && zip_fread(file, &contents.back(), 1) == 0;
  if (!reached_end) return Invalid(zip_file_strerror(file));
  contents.resize(read);
  return DecodeNpy(contents);
}

// NumPy saves a one-byte type that it does not know as plain bytes.
Literal AsType(const Literal& array, ElementType type) {
  if (array.type() != kRawByteType || !IsForeignToNumpy(type) || ByteWidth(type) != 1) return array;
  Literal typed(array.shape().WithType(type));
  for (int64_t i = 0; i < array.size(); ++i) typed.SetBits(i, array.Bits(i));
  return typed;
}

}  // namespace

std::vector<NamedLeaf> ArgumentLeaves(const Module& module) {
  const int64_t devices = RunCount(module);
  const std::string rows = devices == 1 ? "" : ", with a row for each device,";
  std::vector<NamedLeaf> leaves;
  for (Instruction* parameter : module.entry()->parameters()) {
    for (int leaf = 0; leaf < parameter->shape.leaf_count(); ++leaf) {
      const Position position{parameter, leaf};
      leaves.push_back({.name = absl::StrCat("the parameter ", position.ToString(), rows),
                        .shape = WithDeviceAxis(position.shape(), devices)});
    }
  }
  return leaves;
}

absl::StatusOr<Leaves> FitArrays(const Leaves& arrays, absl::string_view file,
                                 absl::string_view prefix, const std::vector<NamedLeaf>& leaves) {
  Leaves values;
  size_t next = 0;
  for (const NamedLeaf& leaf : leaves) {
    const Shape& shape = leaf.shape;
    if (shape.is_token()) {
      values.emplace_back(Shape::Token());
      continue;
    }
    const auto mismatch = [&](absl::string_view given) {
      return Invalid(file, ": ", prefix, next, " is ", given, ", but ", leaf.name, " is ",
                     shape.ToStringWithoutLayouts());
    };
    if (next == arrays.size()) return mismatch("missing");
    Literal value = AsType(arrays[next], shape.type());
    if (!shape.Admits(value.shape())) return mismatch(value.shape().ToStringWithoutLayouts());
    values.push_back(std::move(value));
    ++next;
  }
  if (next < arrays.size()) {
    return Invalid(file, " has ", arrays.size(), " arrays, but the module has ", next);
  }
  return values;
}

absl::StatusOr<Leaves> ReadNpz(const std::filesystem::path& path, absl::string_view prefix) {
  HLOV_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  zip_source_t* source = SourceOver(bytes);
  // libzip would take an empty file for an empty archive.
  zip_t* archive = nullptr;
  if (!bytes.empty()) archive = zip_open_from_source(source, ZIP_RDONLY, /*error=*/nullptr);
  if (!archive) {
    zip_source_free(source);
    return Invalid(path.string(), " is not a whole .npz archive, as numpy.savez writes");
  }
  const absl::Cleanup close = [&] { zip_discard(archive); };

  const std::vector<std::string> keys = KeysOf(archive);
  if (absl::c_linear_search(keys, "arr_0")) prefix = "arr_";
  Leaves arrays;
  while (arrays.size() < keys.size()) {
    const std::string key = absl::StrCat(prefix, arrays.size());
    const auto member = absl::c_find(keys, key);
    if (member == keys.end()) {
      return Invalid(path.string(), " has no array named ", key, "; its keys are ",
                     absl::StrJoin(keys, ", "));
    }
    absl::StatusOr<Literal> array = ReadMember(archive, member - keys.begin());
    HLOV_RETURN_IF_ERROR(Prefixed(array.status(), path.string(), ": ", key, ": "));
    arrays.push_back(*std::move(array));
  }
  return arrays;
}

absl::Status WriteNpz(const std::filesystem::path& path, absl::string_view prefix,
                      absl::Span<const Literal> leaves) {
  std::vector<std::string> members;
  for (const Literal& leaf : leaves) {
    if (leaf.shape().is_array()) members.push_back(EncodeNpy(leaf));
  }
  if (members.empty()) return WriteFile(path, EmptyArchive());

  // The archive is built in memory, and that must outlive it.
  zip_source_t* memory = SourceOver({});
  zip_source_keep(memory);
  const absl::Cleanup release = [&] { zip_source_free(memory); };
  zip_t* archive = zip_open_from_source(memory, ZIP_TRUNCATE, /*error=*/nullptr);
  HLOV_CHECK(archive);
  for (size_t i = 0; i < members.size(); ++i) {
    const std::string name = absl::StrCat(prefix, i, ".npy");
    HLOV_CHECK(zip_file_add(archive, name.c_str(), SourceOver(members[i]), kNoFlags) >= 0);
    zip_set_file_compression(archive, i, ZIP_CM_STORE, kNoFlags);
    zip_file_set_dostime(archive, i, /*dostime=*/0, kFixedDosDate, kNoFlags);
  }
  if (zip_close(archive) != 0) {
    const absl::Status failure =
        Invalid("cannot write ", path.string(), ": ", zip_strerror(archive));
    zip_discard(archive);
    return failure;
  }
  return WriteFile(path, ContentsOf(memory));
}

}  // namespace hlov
