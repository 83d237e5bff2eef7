#include "hlov/core/text/npz.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <zip.h>

#include "hlov/core/base/files.h"
#include "hlov/core/base/limits.h"
#include "hlov/core/text/npy.h"

namespace hlov {
namespace {

absl::StatusOr<Literal> ReadMember(zip_t* archive, zip_uint64_t member) {
  zip_stat_t stat;
  if (zip_stat_index(archive, member, 0, &stat) != 0) return Invalid(zip_strerror(archive));
  if (stat.size > kMaxFileBytes) return OverLimit("it is larger than 2 GiB");
  zip_file_t* file = zip_fopen_index(archive, member, 0);
  if (!file) return Invalid(zip_strerror(archive));
  const absl::Cleanup close = [&] { zip_fclose(file); };
  // Asking for one byte more reaches the end, where the checksum is tested.
  std::string contents(stat.size + 1, '\0');
  const zip_int64_t read = zip_fread(file, contents.data(), contents.size());
  if (read < 0 || zip_fread(file, &contents.back(), 1) != 0)
    return Invalid(zip_file_strerror(file));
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
  std::vector<NamedLeaf> leaves;
  for (Instruction* parameter : module.entry()->parameters()) {
    for (Position position{parameter, 0}; position.leaf < parameter->shape.leaf_count();
         ++position.leaf)
      leaves.push_back({"the parameter " + position.ToString(), position.shape()});
  }
  return leaves;
}

absl::StatusOr<Leaves> FitArrays(const Leaves& arrays, absl::string_view file,
                                 absl::string_view prefix, const std::vector<NamedLeaf>& leaves) {
  Leaves values;
  size_t next = 0;
  for (const auto& [name, shape] : leaves) {
    Literal& value = values.emplace_back();
    if (shape.is_token()) continue;
    if (next < arrays.size()) value = AsType(arrays[next], shape.type());
    if (!value.shape().Compatible(shape)) {
      return Invalid(file, ": ", prefix, next, " is ",
                     next == arrays.size() ? "missing" : value.shape().ToStringWithoutLayouts(),
                     ", but ", name, " is ", shape.ToStringWithoutLayouts());
    }
    ++next;
  }
  if (next < arrays.size())
    return Invalid(file, " has ", arrays.size(), " arrays, but the module has ", next);
  return values;
}

absl::StatusOr<Leaves> ReadNpz(const std::filesystem::path& path, absl::string_view prefix) {
  HLOV_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  zip_t* archive = bytes.empty() ? nullptr : zip_open_from_source(source, ZIP_RDONLY, nullptr);
  if (!archive) {
    zip_source_free(source);
    return Invalid(path.string(), " is not a whole .npz archive, as numpy.savez writes");
  }
  const absl::Cleanup close = [&] { zip_discard(archive); };

  std::vector<std::string> keys;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); ++i) {
    const char* name = zip_get_name(archive, i, 0);
    keys.push_back(std::filesystem::path(name ? name : "").stem());
  }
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
  // libzip writes nothing for an archive without members: that is an end record alone.
  if (members.empty()) return WriteFile(path, "PK\x05\x06" + std::string(18, '\0'));

  zip_source_t* memory = zip_source_buffer_create(nullptr, 0, 0, nullptr);
  zip_source_keep(memory);
  const absl::Cleanup release = [&] { zip_source_free(memory); };
  zip_t* archive = zip_open_from_source(memory, ZIP_TRUNCATE, nullptr);
  HLOV_CHECK(archive);
  for (size_t i = 0; i < members.size(); ++i) {
    zip_source_t* data = zip_source_buffer(archive, members[i].data(), members[i].size(), 0);
    HLOV_CHECK(zip_file_add(archive, absl::StrCat(prefix, i, ".npy").c_str(), data, 0) >= 0);
    zip_set_file_compression(archive, i, ZIP_CM_STORE, 0);
    // A fixed date, 1980-01-01, so that equal arrays give equal bytes.
    zip_file_set_dostime(archive, i, 0, (1 << 5) | 1, 0);
  }
  if (zip_close(archive) != 0) {
    const absl::Status failure =
        Invalid("cannot write ", path.string(), ": ", zip_strerror(archive));
    zip_discard(archive);
    return failure;
  }
  zip_stat_t stat;
  HLOV_CHECK(zip_source_stat(memory, &stat) == 0 && zip_source_open(memory) == 0);
  std::string bytes(stat.size, '\0');
  HLOV_CHECK(zip_source_read(memory, bytes.data(), bytes.size()) == std::ssize(bytes));
  zip_source_close(memory);
  return WriteFile(path, bytes);
}

}  // namespace hlov
