// Prints the values of attributes. core/text/value_parser.cc reads them.
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <charconv>

#include "hlov/core/ir/attributes.h"

namespace hlov {
namespace {

template <typename Items, typename Show>
std::string Join(const Items& items, absl::string_view separator, const Show& show) {
  return absl::StrJoin(items, separator, [&](std::string* out, const auto& item) {
    absl::StrAppend(out, show(item));
  });
}

// One overload for each type in AttributeValue.

std::string Text(const std::string& text) { return text; }
std::string Text(int64_t number) { return absl::StrCat(number); }
std::string Text(bool flag) { return flag ? "true" : "false"; }
std::string Text(const IntList& list) { return absl::StrCat("{", absl::StrJoin(list, ","), "}"); }
std::string Text(const Shape& shape) { return shape.ToString(); }

std::string Text(Keyword auto keyword) { return std::string(Name(keyword)); }

// The shortest text that reads back as the same number.
std::string Text(float number) {
  std::array<char, 32> digits;
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr};
}

std::string Text(const DeviceGroups& devices) {
  if (!devices.text.empty() || !devices.groups) return devices.text;
  const auto show = [](const IntList& group) { return Text(group); };
  return absl::StrCat("{", Join(*devices.groups, ",", show), "}");
}

std::string Text(const std::vector<Shape>& shapes) {
  return absl::StrCat("{", Join(shapes, ", ", [](const Shape& s) { return s.ToString(); }), "}");
}

// As in `{size=3x3 stride=2x2}`. A field that has its default in every dimension is left out.
std::string Text(const Window& window) {
  if (window.empty()) return "{}";
  using Field = int64_t WindowDimension::*;
  const auto is_set = [&](Field field) {
    return absl::c_any_of(
        window, [&](const WindowDimension& d) { return d.*field != WindowDimension{}.*field; });
  };
  const auto values = [&](Field field) {
    return Join(window, "x", [&](const WindowDimension& d) { return d.*field; });
  };
  std::string text = "{size=" + values(&WindowDimension::size);
  const auto append = [&](absl::string_view name, Field field) {
    if (is_set(field)) absl::StrAppend(&text, " ", name, "=", values(field));
  };
  append("stride", &WindowDimension::stride);
  if (is_set(&WindowDimension::pad_low) || is_set(&WindowDimension::pad_high)) {
    text += " pad=" + Join(window, "x", [](const WindowDimension& d) {
              return absl::StrCat(d.pad_low, "_", d.pad_high);
            });
  }
  append("lhs_dilate", &WindowDimension::base_dilation);
  append("rhs_dilate", &WindowDimension::window_dilation);
  append("rhs_reversal", &WindowDimension::reversed);
  return text + "}";
}

std::string Text(const Padding& padding) {
  const bool has_interior =
      absl::c_any_of(padding, [](const PaddingDimension& d) { return d.interior != 0; });
  return Join(padding, "x", [&](const PaddingDimension& d) {
    std::string text = absl::StrCat(d.low, "_", d.high);
    if (has_interior) absl::StrAppend(&text, "_", d.interior);
    return text;
  });
}

std::string Text(const SliceBounds& bounds) {
  const auto show = [](const SliceDimension& d) {
    std::string text = absl::StrCat("[", d.start, ":", d.limit);
    if (d.stride != 1) absl::StrAppend(&text, ":", d.stride);
    return text + "]";
  };
  return absl::StrCat("{", Join(bounds, ", ", show), "}");
}

// The first roles have the `letters`, and the spatial ones have digits.
std::string Labels(const IntList& dimension_of_role, absl::string_view letters) {
  std::string text(dimension_of_role.size(), '?');
  for (size_t role = 0; role < dimension_of_role.size(); ++role) {
    const bool is_spatial = role >= letters.size();
    const char label = is_spatial ? static_cast<char>('0' + role - letters.size()) : letters[role];
    text[dimension_of_role[role]] = label;
  }
  return text;
}

std::string Text(const ConvolutionRoles& roles) {
  return absl::StrCat(Labels(roles.input, "bf"), "_", Labels(roles.kernel, "oi"), "->",
                      Labels(roles.output, "bf"));
}

std::string Text(const Aliases& aliases) {
  const auto show = [](const Alias& a) {
    return absl::StrCat(Text(a.output_path), ": (", a.operand, ", ", Text(a.operand_path), ")");
  };
  return absl::StrCat("{", Join(aliases, ", ", show), "}");
}

}  // namespace

std::string AttributeText(const AttributeValue& value) {
  return std::visit([](const auto& typed) { return Text(typed); }, value);
}

}  // namespace hlov
