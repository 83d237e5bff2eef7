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

// NumPy's code for a type, without the byte order.
std::string TypeCode(ElementType type) {
  if (IsForeignToNumpy(type)) return absl::StrCat("V", ByteWidth(type));
  const char* kind = IsPred(type)       ? "b"
                     : IsSigned(type)   ? "i"
                     : IsUnsigned(type) ? "u"
                     : IsFloat(type)    ? "f"
                     : IsComplex(type)  ? "c"
                                        : "none";
  return absl::StrCat(kind, ByteWidth(type));
}

struct NpyHeader {
  std::string type;
  bool column_major = false;
  IntList dimensions;
};

// The header is a Python dictionary.
absl::StatusOr<NpyHeader> ParseHeader(absl::string_view text) {
  NpyHeader header;
  Scanner in(text, "header");
  const auto quoted = [&] {
    in.Expect("'");
    const absl::string_view word = in.TakeWhile([](char c) { return c != '\''; });
    in.Expect("'");
    return word;
  };
  in.Expect("{");
  for (; in.ok() && !in.Accept("}"); in.Accept(",")) {
    const absl::string_view key = quoted();
    in.Expect(":");
    if (key == "descr") {
      header.type = std::string(quoted());
    } else if (key == "fortran_order") {
      header.column_major = in.Word() == "True";
    } else {
      for (in.Expect("("); in.ok() && !in.Accept(")"); in.Accept(",")) {
        header.dimensions.push_back(in.Integer());
      }
    }
  }
  if (!in.ok() || header.type.empty() || header.dimensions.size() > kMaxRank ||
      absl::c_any_of(header.dimensions, [](int64_t size) { return size < 0; })) {
    return Invalid("its header does not describe an array of numbers");
  }
  return header;
}

}  // namespace

bool IsForeignToNumpy(ElementType type) {
  return type == ElementType::kBF16 || (IsFloat(type) && ByteWidth(type) == 1) ||
         (IsInteger(type) && BitWidth(type) < 8);
}

absl::StatusOr<Literal> DecodeNpy(absl::string_view bytes) {
  std::string file(bytes);
  const size_t length_at = kMagic.size() + 2;
  if (!absl::StartsWith(file, kMagic) || file.size() < length_at + 4)
    return Invalid("it is not a NumPy array");
  const size_t length_bytes = file[kMagic.size()] == 1 ? 2 : 4;
  size_t length = 0;
  std::memcpy(&length, &file[length_at], length_bytes);
  HLOV_ASSIGN_OR_RETURN(const NpyHeader header, ParseHeader(absl::string_view(file).substr(
                                                    length_at + length_bytes, length)));
  const std::string code = header.type.substr(1);
  const auto* info = absl::c_find_if(kTypes, [&](const TypeInfo& each) {
    // ml_dtypes gives this one type a code of its own.
    if (code == "f1") return each.type == ElementType::kF8E5M2;
    return code == "V1" ? each.type == kRawByteType : TypeCode(each.type) == code;
  });
  if (info == std::end(kTypes)) return Invalid("HLO has no type for NumPy's '", header.type, "'");

  const Shape shape = Shape::Array(info->type, header.dimensions);
  const size_t data_at = length_at + length_bytes + length;
  if (shape.is_too_large() || file.size() != data_at + shape.byte_size()) {
    return Invalid("its length is not that of ", shape.ToStringWithoutLayouts());
  }
  const int part = ByteWidth(ComponentType(info->type));
  for (auto at = file.begin() + static_cast<ptrdiff_t>(data_at); at != file.end(); at += part) {
    if (header.type[0] == '>') std::reverse(at, at + part);
    if (IsPred(info->type) && *at != 0) *at = 1;
  }
  return Literal::FromMemory(header.column_major ? shape.WithLayout(Sequence(shape.rank())) : shape,
                             reinterpret_cast<const std::byte*>(file.data() + data_at))
      .Reinterpreted(shape);
}

std::string EncodeNpy(const Literal& array) {
  const Shape& shape = array.shape();
  std::string header =
      absl::StrCat("{'descr': '<", TypeCode(array.type()), "', 'fortran_order': False, 'shape': (",
                   absl::StrJoin(shape.dimensions(), ", "), shape.rank() == 1 ? "," : "", "), }");
  // The data starts at a multiple of 64 bytes, after ten bytes of preamble and a newline.
  header.append(63 - (header.size() + 10) % 64, ' ').append("\n");
  const char version_and_length[] = {1, 0, static_cast<char>(header.size()),
                                     static_cast<char>(header.size() >> 8)};
  return absl::StrCat(
      kMagic, absl::string_view(version_and_length, 4), header,
      absl::string_view(reinterpret_cast<const char*>(array.bytes().data()), array.bytes().size()));
}

}  // namespace hlov
