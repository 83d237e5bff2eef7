#include "hlov/core/text/literal_text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>

#include <charconv>
#include <cmath>

#include "hlov/core/text/value_parser.h"

namespace hlov {
namespace {

// A complex array as the array of its parts, and any other array as itself.
Shape PartsShape(const Shape& shape) {
  if (!IsComplex(shape.type())) return shape;
  return Shape::Array(ComponentType(shape.type()), {2 * shape.element_count()});
}

uint64_t MantissaMask(ElementType type) { return (uint64_t{1} << Info(type).mantissa_bits) - 1; }

absl::string_view NumberToken(Scanner& in) {
  return in.TakeWhile(
      [](char c) { return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '+'; });
}

// A u64 keeps its bit pattern.
std::optional<int64_t> ParseInteger(absl::string_view token, ElementType type) {
  if (token == "true") return 1;
  if (token == "false") return 0;
  if (type == ElementType::kU64) {
    uint64_t value = 0;
    if (!absl::SimpleAtoi(token, &value)) return std::nullopt;
    return static_cast<int64_t>(value);
  }
  int64_t value = 0;
  if (!absl::SimpleAtoi(token, &value)) return std::nullopt;
  return value;
}

void ReadInteger(Scanner& in, Literal& literal, int64_t i) {
  const size_t mark = in.Mark();
  const std::optional<int64_t> value = ParseInteger(NumberToken(in), literal.type());
  if (value) literal.SetInt(i, *value);
  // A value that the type cannot hold reads back as another.
  if (literal.Int(i) != value) {
    in.Rewind(mark);
    in.Expected(absl::StrCat("a value of type ", Name(literal.type())));
  }
}

// Reads the `(0x1)` of `nan(0x1)`. `mark` is the start of the whole number.
void ReadNanPayload(Scanner& in, size_t mark, Literal& literal, int64_t i) {
  in.Expect("(");
  uint64_t payload = 0;
  const uint64_t mask = MantissaMask(literal.type());
  if (!absl::SimpleHexAtoi(in.Word(), &payload) || payload == 0 || payload > mask) {
    in.FailAt(mark, absl::StrCat("this is not the payload of an ", Name(literal.type()), " NaN"));
  }
  literal.SetBits(i, (literal.Bits(i) & ~mask) | payload);
  in.Expect(")");
}

void ReadFloat(Scanner& in, Literal& literal, int64_t i) {
  const size_t mark = in.Mark();
  double value = 0;
  if (!absl::SimpleAtod(NumberToken(in), &value)) {
    in.Rewind(mark);
    in.Expected("a number");
    return;
  }
  literal.SetReal(i, value);
  if (std::isnan(value) && IsIeeeFloat(literal.type()) && in.Adjoins('(')) {
    ReadNanPayload(in, mark, literal, i);
  }
}

// These two write to `parts`, which has the PartsShape, from `next` on.
void ReadElement(Scanner& in, ElementType type, Literal& parts, int64_t& next) {
  if (IsComplex(type)) {
    in.Expect("(");
    ReadFloat(in, parts, next++);
    in.Expect(",");
    ReadFloat(in, parts, next++);
    in.Expect(")");
  } else if (IsFloat(type)) {
    ReadFloat(in, parts, next++);
  } else {
    ReadInteger(in, parts, next++);
  }
}

void ReadElements(Scanner& in, const Shape& shape, int64_t dimension, Literal& parts,
                  int64_t& next) {
  if (dimension == shape.rank()) {
    ReadElement(in, shape.type(), parts, next);
    return;
  }
  const size_t mark = in.Mark();
  const int64_t size = shape.dimension(dimension);
  in.Expect("{");
  int64_t count = 0;
  while (in.ok() && in.Peek() != '}' && count < size) {
    ReadElements(in, shape, dimension + 1, parts, next);
    in.Accept(",");
    ++count;
  }
  if (count != size || !in.Accept("}")) {
    in.FailAt(mark, absl::StrCat("this list must have ", size, " entries"));
  }
}

void ReadLeaves(Scanner& in, const Shape& shape, Leaves& leaves) {
  if (shape.is_tuple()) {
    in.Expect("(");
    for (int64_t i = 0; i < shape.tuple_size(); ++i) {
      if (i > 0) in.Expect(",");
      ReadLeaves(in, shape.element(i), leaves);
    }
    in.Expect(")");
    return;
  }
  if (shape.is_token()) {
    in.FailAt(in.Mark(), "a token has no value to write");
    return;
  }
  // Each element takes a character or more, which bounds the memory that a short text can claim.
  if (static_cast<size_t>(shape.element_count()) > in.remaining()) {
    in.FailAt(in.Mark(),
              absl::StrCat("the text is too short for ", shape.element_count(), " elements"));
    return;
  }
  Literal parts(PartsShape(shape));
  int64_t next = 0;
  ReadElements(in, shape, /*dimension=*/0, parts, next);
  leaves.push_back(parts.Reinterpreted(shape));
}

template <typename Float>
std::string Shortest(Float value) {
  char buffer[32];
  return {buffer, std::to_chars(std::begin(buffer), std::end(buffer), value).ptr};
}

// The payload is shown unless it is the usual one, which has only the quiet bit.
std::string NanText(const Literal& literal, int64_t i) {
  std::string text = std::signbit(literal.Real(i)) ? "-nan" : "nan";
  if (!IsIeeeFloat(literal.type())) return text;
  const uint64_t mask = MantissaMask(literal.type());
  const uint64_t quiet_bit = mask / 2 + 1;
  const uint64_t payload = literal.Bits(i) & mask;
  if (payload != quiet_bit) absl::StrAppend(&text, "(0x", absl::Hex(payload), ")");
  return text;
}

std::string ShortestDigits(double value, ElementType type) {
  if (type == ElementType::kF64) return Shortest(value);
  std::string text = Shortest(static_cast<float>(value));
  // Readers go through double, and that second rounding can land on a neighbour.
  double reread = 0;
  if (absl::SimpleAtod(text, &reread) && static_cast<float>(reread) == value) return text;
  return Shortest(value);
}

std::string FloatText(const Literal& literal, int64_t i) {
  const double value = literal.Real(i);
  if (std::isnan(value)) return NanText(literal, i);
  // XLA reads `-0` as an integer and loses the sign.
  if (value == 0 && std::signbit(value)) return "-0.0";
  std::string text = ShortestDigits(value, literal.type());
  // XLA reads digits alone as a 64-bit integer.
  constexpr size_t kIntegerDigits = 18;
  if (text.size() > kIntegerDigits && text.find_first_of(".e") == std::string::npos) text += ".0";
  return text;
}

void AppendElements(std::string& text, const Literal& literal, int64_t dimension, int64_t& next) {
  if (dimension == literal.shape().rank()) {
    text += ElementText(literal, next++);
    return;
  }
  text += '{';
  for (int64_t i = 0; i < literal.shape().dimension(dimension); ++i) {
    if (i > 0) text += ", ";
    AppendElements(text, literal, dimension + 1, next);
  }
  text += '}';
}

}  // namespace

Leaves ReadValue(Scanner& in, const Shape& shape) {
  Leaves leaves;
  ReadLeaves(in, shape, leaves);
  return leaves;
}

std::string ElementText(const Literal& literal, int64_t i) {
  const ElementType type = literal.type();
  if (IsPred(type)) return literal.Int(i) != 0 ? "true" : "false";
  if (IsSigned(type)) return absl::StrCat(literal.Int(i));
  if (IsUnsigned(type)) return absl::StrCat(literal.Bits(i));
  if (IsFloat(type)) return FloatText(literal, i);
  const Literal parts = literal.ScalarAt(i).Reinterpreted(PartsShape(Shape::Scalar(type)));
  return absl::StrCat("(", FloatText(parts, 0), ", ", FloatText(parts, 1), ")");
}

std::string ValueText(const Shape& shape, absl::Span<const Literal> leaves) {
  std::string text;
  if (shape.is_array()) {
    int64_t next = 0;
    AppendElements(text, leaves[0], /*dimension=*/0, next);
  } else if (shape.is_tuple()) {
    for (int64_t i = 0; i < shape.tuple_size(); ++i) {
      absl::StrAppend(&text, i > 0 ? ", " : "",
                      ValueText(shape.element(i), leaves.subspan(shape.first_leaf(i))));
    }
    text = absl::StrCat("(", text, ")");
  }
  return text;
}

std::string LiteralText(const Literal& literal) {
  const Shape& shape = literal.shape();
  return absl::StrCat(shape.ToStringWithoutLayouts(), shape.is_token() ? "" : " ",
                      ValueText(shape, {literal}));
}

absl::StatusOr<Literal> ParseLiteral(absl::string_view text) {
  // The shape is read apart, since `{1, 0}` after it would pass for a layout.
  const size_t split = std::min(text.find(' '), text.size());
  Scanner head(text.substr(0, split), "literal");
  const Shape shape = ReadShape(head);
  HLOV_RETURN_IF_ERROR(head.status());
  if (shape.is_token()) return Literal();
  if (!shape.is_array() || !shape.is_plain()) {
    return Invalid("a literal cannot be ", shape.ToString());
  }
  Scanner in(text.substr(split), "literal");
  Leaves leaves = ReadValue(in, shape);
  if (!in.AtEnd()) in.Expected("the end of the literal");
  HLOV_RETURN_IF_ERROR(in.status());
  return std::move(leaves[0]);
}

}  // namespace hlov
