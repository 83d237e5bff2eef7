#include "hlov/core/text/value_parser.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>

#include "hlov/core/base/limits.h"
#include "hlov/core/text/device_text.h"

namespace hlov {
namespace {

// Reads `[2,<=3,?]`. `kinds` stays empty if all sizes are static.
void ReadDimensions(Scanner& in, IntList& dimensions, std::vector<SizeKind>& kinds) {
  in.List("[", "]", [&] {
    const size_t mark = in.Mark();
    SizeKind kind = SizeKind::kStatic;
    if (in.Accept("?")) {
      kind = SizeKind::kUnbounded;
    } else if (in.Accept("<=")) {
      kind = SizeKind::kBounded;
    }
    if (kind != SizeKind::kStatic) {
      kinds.resize(dimensions.size(), SizeKind::kStatic);
      kinds.push_back(kind);
    }
    dimensions.push_back(kind == SizeKind::kUnbounded ? 0 : in.Integer());
    if (dimensions.back() < 0) in.FailAt(mark, "a dimension cannot be negative");
    if (dimensions.size() > kMaxRank) in.FailAt(mark, absl::StrCat("the rank is over ", kMaxRank));
  });
  if (!kinds.empty()) kinds.resize(dimensions.size(), SizeKind::kStatic);
}

// A brace after a shape may also open a computation or a literal.
bool AtLayout(Scanner& in, size_t rank) {
  const size_t mark = in.Mark();
  if (!in.Accept("{")) return false;
  const char next = in.Peek();
  in.Rewind(mark);
  return absl::ascii_isdigit(next) || next == ':' || (rank == 0 && next == '}');
}

// Reads `{1,0:suffix}`, and gives the order of dimensions from minor to major.
IntList ReadLayout(Scanner& in, size_t rank, std::string& suffix) {
  const size_t mark = in.Mark();
  IntList order;
  in.Expect("{");
  while (absl::ascii_isdigit(in.Peek())) {
    order.push_back(in.Integer());
    in.Accept(",");
  }
  if (in.Accept(":")) {
    while (in.ok() && in.Peek() != '}') absl::StrAppend(&suffix, in.Balanced());
  }
  in.Expect("}");
  if (order.size() != rank || !IsPermutation(order)) {
    in.FailAt(mark, absl::StrCat("a layout must list each of the ", rank, " dimensions once"));
  }
  return order;
}

Shape ReadArrayShape(Scanner& in) {
  const size_t mark = in.Mark();
  Shape::Extras extras{.is_buffer = in.Accept("b(")};
  const std::optional<ElementType> type = ElementTypeNamed(in.Word());
  if (!type) {
    in.Rewind(mark);
    in.Expected("a shape with a known element type");
    return {};
  }
  IntList dimensions;
  ReadDimensions(in, dimensions, extras.size_kinds);
  std::optional<IntList> layout;
  if (AtLayout(in, dimensions.size())) {
    layout = ReadLayout(in, dimensions.size(), extras.layout_suffix);
  }
  if (extras.is_buffer) in.Expect(")");
  if (*type == ElementType::kToken && !dimensions.empty()) {
    in.FailAt(mark, "a token has no dimensions");
  }
  if (!in.ok()) return {};
  if (dimensions.empty() && extras == Shape::Extras{}) return Shape::Scalar(*type);
  Shape shape = Shape::Array(*type, dimensions, std::move(layout), std::move(extras));
  if (shape.is_too_large()) in.FailAt(mark, "this shape has more than 2^56 elements");
  return shape;
}

// One overload for each type in AttributeValue.

void Read(Scanner& in, int64_t& number) { number = in.Integer(); }
void Read(Scanner& in, Shape& shape) { shape = ReadShape(in); }

void Read(Scanner& in, std::string& text) {
  text = std::string(in.Balanced());
  // As in `literal=s32[2] {1, 2}` and `literal=s32[] 1`. No name starts with one of these.
  const char next = in.Peek();
  if (next == '{' || next == '-' || absl::ascii_isdigit(next)) {
    absl::StrAppend(&text, " ", in.Balanced());
  }
}

void Read(Scanner& in, bool& flag) {
  flag = in.AcceptWord("true");
  if (!flag && !in.AcceptWord("false")) in.Expected("true or false");
}

void Read(Scanner& in, IntList& list) {
  in.List("{", "}", [&] { list.push_back(in.Integer()); });
}

void Read(Scanner& in, float& number) {
  const size_t mark = in.Mark();
  if (!absl::SimpleAtof(in.Balanced(), &number)) in.FailAt(mark, "expected a number");
}

template <Keyword T>
void Read(Scanner& in, T& keyword) {
  const auto spellings = SpellingsOf(keyword);
  for (size_t i = 0; i < spellings.size(); ++i) {
    if (in.AcceptWord(spellings[i])) {
      keyword = static_cast<T>(i);
      return;
    }
  }
  in.Expected(absl::StrCat("one of ", absl::StrJoin(spellings, ", ")));
}

void Read(Scanner& in, DeviceGroups& devices) { devices = ReadDeviceGroups(in); }

void Read(Scanner& in, std::vector<Shape>& shapes) {
  in.List("{", "}", [&] { shapes.push_back(ReadShape(in)); });
}

using WindowField = int64_t WindowDimension::*;

// Null for an unknown name. `pad` stands for both pads.
WindowField WindowFieldNamed(absl::string_view name) {
  if (name == "size") return &WindowDimension::size;
  if (name == "stride") return &WindowDimension::stride;
  if (name == "pad") return &WindowDimension::pad_low;
  if (name == "lhs_dilate") return &WindowDimension::base_dilation;
  if (name == "rhs_dilate") return &WindowDimension::window_dilation;
  if (name == "rhs_reversal") return &WindowDimension::reversed;
  return nullptr;
}

// Reads `stride=2x2` or `pad=0_1x1_0`. The first field sets the window's rank.
void ReadWindowField(Scanner& in, Window& window) {
  constexpr absl::string_view kRanksDiffer = "the window's fields differ in rank";
  const size_t mark = in.Mark();
  const WindowField field = WindowFieldNamed(in.Word());
  if (field == nullptr) {
    in.FailAt(mark, "expected size, stride, pad, lhs_dilate, rhs_dilate or rhs_reversal");
    return;
  }
  in.Expect("=");
  const bool is_first_field = window.empty();
  size_t count = 0;
  do {
    if (is_first_field) window.emplace_back();
    if (count == window.size()) {
      in.FailAt(mark, kRanksDiffer);
      return;
    }
    WindowDimension& dimension = window[count];
    dimension.*field = in.Integer();
    if (field == &WindowDimension::pad_low) {
      in.Expect("_");
      dimension.pad_high = in.Integer();
    }
    ++count;
  } while (in.Accept("x"));
  if (count != window.size()) in.FailAt(mark, kRanksDiffer);
}

void Read(Scanner& in, Window& window) {
  in.Expect("{");
  while (in.ok() && !in.Accept("}")) ReadWindowField(in, window);
}

// Reads `low_high_interior` for each dimension. After a space, `x` or `_` starts the next name.
void Read(Scanner& in, Padding& padding) {
  do {
    PaddingDimension& dimension = padding.emplace_back();
    dimension.low = in.Integer();
    in.Expect("_");
    dimension.high = in.Integer();
    if (in.Adjoins('_') && in.Accept("_")) dimension.interior = in.Integer();
  } while (in.Adjoins('x') && in.Accept("x"));
}

void Read(Scanner& in, SliceBounds& bounds) {
  in.List("{", "}", [&] {
    SliceDimension& dimension = bounds.emplace_back();
    in.Expect("[");
    dimension.start = in.Integer();
    in.Expect(":");
    dimension.limit = in.Integer();
    if (in.Accept(":")) dimension.stride = in.Integer();
    in.Expect("]");
  });
}

// Gives the dimension of each role: first those with the two `letters`, then the spatial ones. So
// `b01f` with the letters `bf` gives {0, 3, 1, 2}.
IntList ReadLabels(Scanner& in, absl::string_view letters) {
  const size_t mark = in.Mark();
  const absl::string_view labels = in.TakeWhile([](char c) { return absl::ascii_isalnum(c); });
  const size_t role_count = std::max(labels.size(), letters.size());
  IntList dimensions;
  for (size_t role = 0; role < role_count; ++role) {
    const bool is_spatial = role >= letters.size();
    const char label = is_spatial ? static_cast<char>('0' + role - letters.size()) : letters[role];
    const size_t position = labels.find(label);
    if (position == absl::string_view::npos) {
      in.FailAt(mark, absl::StrCat("these labels lack '", std::string(1, label), "'"));
      return {};
    }
    dimensions.push_back(static_cast<int64_t>(position));
  }
  return dimensions;
}

void Read(Scanner& in, ConvolutionRoles& roles) {
  roles.input = ReadLabels(in, "bf");
  in.Expect("_");
  roles.kernel = ReadLabels(in, "oi");
  in.Expect("->");
  roles.output = ReadLabels(in, "bf");
}

// Reads `{output_path}: (operand, {operand_path}, may-alias)`, or just `{output_path}: operand`.
void Read(Scanner& in, Aliases& aliases) {
  in.List("{", "}", [&] {
    Alias& alias = aliases.emplace_back();
    Read(in, alias.output_path);
    in.Expect(":");
    const bool parenthesized = in.Accept("(");
    alias.operand = in.Integer();
    if (!parenthesized) return;
    in.Expect(",");
    Read(in, alias.operand_path);
    if (in.Accept(",")) {
      alias.must_alias = in.AcceptWord("must-alias");
      if (!alias.must_alias) in.Expect("may-alias");
    }
    in.Expect(")");
  });
}

}  // namespace

bool AtShape(Scanner& in) {
  const size_t mark = in.Mark();
  bool found = in.Accept("(") || in.Accept("b(");
  if (!found) {
    const absl::string_view type = in.Word();
    found = !type.empty() && in.Peek() == '[';
  }
  in.Rewind(mark);
  return found;
}

Shape ReadShape(Scanner& in) {
  if (in.Peek() != '(') return ReadArrayShape(in);
  std::vector<Shape> elements;
  in.Nested([&] { in.List("(", ")", [&] { elements.push_back(ReadShape(in)); }); });
  return Shape::Tuple(std::move(elements));
}

void ReadAttribute(Scanner& in, AttributeValue& value) {
  std::visit([&](auto& typed) { Read(in, typed); }, value);
}

}  // namespace hlov
