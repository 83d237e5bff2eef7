// A file has the magic string, two bytes of version, the length of the header, the header, and then
// the elements.
#include "hlov/core/text/npy.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include <cstring>

#include "hlov/core/base/limits.h"
#include "hlov/core/base/status.h"
#include "hlov/core/text/scanner.h"

namespace hlov {
namespace {

constexpr absl::string_view kMagic = "\x93NUMPY";
constexpr size_t kLengthOffset = kMagic.size() + 2;
// The header's length has two bytes in version 1, and four in later ones.
constexpr size_t kShortLengthBytes = 2;
constexpr size_t kLongLengthBytes = 4;
constexpr size_t kDataAlignment = 64;

// NumPy's code for a type, without the byte order.
std::string TypeCode(ElementType type) {
  const int bytes = ByteWidth(type);
  if (IsForeignToNumpy(type)) return absl::StrCat("V", bytes);
  switch (Info(type).kind) {
    case kPredKind: return absl::StrCat("b", bytes);
    case kSignedKind: return absl::StrCat("i", bytes);
    case kUnsignedKind: return absl::StrCat("u", bytes);
    case kFloatKind: return absl::StrCat("f", bytes);
    case kComplexKind: return absl::StrCat("c", bytes);
    case kTokenKind:
    case kForeignKind: break;
  }
  return absl::StrCat("none", bytes);
}

std::optional<ElementType> TypeWithCode(absl::string_view code) {
  // ml_dtypes gives this one type a code of its own.
  if (code == "f1") return ElementType::kF8E5M2;
  if (code == "V1") return kRawByteType;
  for (const TypeInfo& info : kTypes) {
    if (TypeCode(info.type) == code) return info.type;
  }
  return std::nullopt;
}

struct NpyHeader {
  // A character for the byte order, and then the type's code.
  std::string type;
  bool column_major = false;
  IntList dimensions;
};

absl::string_view ReadQuoted(Scanner& in) {
  in.Expect("'");
  const absl::string_view word = in.TakeWhile([](char c) { return c != '\''; });
  in.Expect("'");
  return word;
}

// Python allows a comma after the last item.
void ReadPythonItems(Scanner& in, absl::string_view open, absl::string_view close,
                     absl::FunctionRef<void()> item) {
  in.Expect(open);
  while (in.ok() && !in.Accept(close)) {
    item();
    in.Accept(",");
  }
}

// Reads `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
absl::StatusOr<NpyHeader> ParseHeader(absl::string_view text) {
  NpyHeader header;
  Scanner in(text, "header");
  ReadPythonItems(in, "{", "}", [&] {
    const absl::string_view key = ReadQuoted(in);
    in.Expect(":");
    if (key == "descr") {
      header.type = std::string(ReadQuoted(in));
    } else if (key == "fortran_order") {
      header.column_major = in.Word() == "True";
    } else {
      ReadPythonItems(in, "(", ")", [&] { header.dimensions.push_back(in.Integer()); });
    }
  });
  if (!in.ok() || header.type.empty() || header.dimensions.size() > kMaxRank ||
      absl::c_any_of(header.dimensions, [](int64_t size) { return size < 0; })) {
    return Invalid("its header does not describe an array of numbers");
  }
  return header;
}

void SwapByteOrder(std::string& data, ElementType type) {
  const int width = ByteWidth(ComponentType(type));
  for (auto number = data.begin(); number != data.end(); number += width) {
    std::reverse(number, number + width);
  }
}

}  // namespace

bool IsForeignToNumpy(ElementType type) {
  return type == ElementType::kBF16 || (IsFloat(type) && ByteWidth(type) == 1) ||
         (IsInteger(type) && BitWidth(type) < 8);
}

absl::StatusOr<Literal> DecodeNpy(absl::string_view bytes) {
  if (!absl::StartsWith(bytes, kMagic) || bytes.size() < kLengthOffset + kLongLengthBytes) {
    return Invalid("it is not a NumPy array");
  }
  const char major_version = bytes[kMagic.size()];
  const size_t length_bytes = major_version == 1 ? kShortLengthBytes : kLongLengthBytes;
  size_t header_length = 0;
  std::memcpy(&header_length, &bytes[kLengthOffset], length_bytes);
  const size_t header_offset = kLengthOffset + length_bytes;
  HLOV_ASSIGN_OR_RETURN(const NpyHeader header,
                        ParseHeader(bytes.substr(header_offset, header_length)));
  const std::optional<ElementType> type = TypeWithCode(header.type.substr(1));
  if (!type) return Invalid("HLO has no type for NumPy's '", header.type, "'");

  const Shape shape = Shape::Array(*type, header.dimensions);
  const size_t data_offset = header_offset + header_length;
  if (shape.is_too_large() || bytes.size() != data_offset + shape.byte_size()) {
    return Invalid("its length is not that of ", shape.ToStringWithoutLayouts());
  }
  std::string data(bytes.substr(data_offset));
  const bool is_big_endian = header.type[0] == '>';
  if (is_big_endian) SwapByteOrder(data, *type);
  if (IsPred(*type)) {
    // NumPy takes any byte but zero for true.
    for (char& byte : data) byte = byte != 0 ? 1 : 0;
  }
  const Shape stored = header.column_major ? shape.WithLayout(Sequence(shape.rank())) : shape;
  const auto* memory = reinterpret_cast<const std::byte*>(data.data());
  return Literal::FromMemory(stored, memory).Reinterpreted(shape);
}

std::string EncodeNpy(const Literal& array) {
  const Shape& shape = array.shape();
  const std::string code = TypeCode(array.type());
  std::string sizes = absl::StrJoin(shape.dimensions(), ", ");
  // Python writes a tuple of one so.
  if (shape.rank() == 1) sizes += ',';
  std::string header =
      absl::StrCat("{'descr': '<", code, "', 'fortran_order': False, 'shape': (", sizes, "), }");
  // Spaces and a newline fill the header up to the alignment.
  const size_t used = kLengthOffset + kShortLengthBytes + header.size();
  header.append(kDataAlignment - 1 - used % kDataAlignment, ' ');
  header += '\n';

  const std::string version = {1, 0};
  const std::string length = {static_cast<char>(header.size()),
                              static_cast<char>(header.size() >> 8)};
  const absl::string_view data(reinterpret_cast<const char*>(array.bytes().data()),
                               array.bytes().size());
  return absl::StrCat(kMagic, version, length, header, data);
}

}  // namespace hlov
