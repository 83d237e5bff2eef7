#include "hlov/core/ir/attributes.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <charconv>

namespace hlov {
namespace {

template <typename Items, typename Show>
std::string Join(const Items& items, absl::string_view separator, const Show& show) {
  return absl::StrJoin(items, separator, [&](std::string* out, const auto& item) {
    absl::StrAppend(out, show(item));
  });
}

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

std::string Text(const Window& window) {
  if (window.empty()) return "{}";
  using Field = int64_t WindowDimension::*;
  const auto unusual = [&](Field field) {
    return absl::c_any_of(
        window, [&](const WindowDimension& d) { return d.*field != WindowDimension{}.*field; });
  };
  const auto values = [&](Field field) {
    return Join(window, "x", [&](const WindowDimension& d) { return d.*field; });
  };
  std::string text = "{size=" + values(&WindowDimension::size);
  const auto append = [&](absl::string_view name, Field field) {
    if (unusual(field)) absl::StrAppend(&text, " ", name, "=", values(field));
  };
  append("stride", &WindowDimension::stride);
  if (unusual(&WindowDimension::pad_low) || unusual(&WindowDimension::pad_high)) {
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
  const bool interior =
      absl::c_any_of(padding, [](const PaddingDimension& d) { return d.interior != 0; });
  return Join(padding, "x", [&](const PaddingDimension& d) {
    return absl::StrCat(d.low, "_", d.high, interior ? absl::StrCat("_", d.interior) : "");
  });
}

std::string Text(const SliceBounds& bounds) {
  const auto show = [](const SliceDimension& d) {
    return absl::StrCat("[", d.start, ":", d.limit, d.stride == 1 ? "" : ":" + Text(d.stride), "]");
  };
  return absl::StrCat("{", Join(bounds, ", ", show), "}");
}

std::string Text(const ConvolutionRoles& roles) {
  const auto labels = [](const IntList& dimensions, absl::string_view leading) {
    std::string text(dimensions.size(), '?');
    for (size_t role = 0; role < dimensions.size(); ++role) {
      text[dimensions[role]] = role < 2 ? leading[role] : static_cast<char>('0' + role - 2);
    }
    return text;
  };
  return absl::StrCat(labels(roles.input, "bf"), "_", labels(roles.kernel, "oi"), "->",
                      labels(roles.output, "bf"));
}

std::string Text(const Aliases& aliases) {
  const auto show = [](const Alias& a) {
    return absl::StrCat(Text(a.output_path), ": (", a.operand, ", ", Text(a.operand_path), ")");
  };
  return absl::StrCat("{", Join(aliases, ", ", show), "}");
}

const absl::flat_hash_map<absl::string_view, AttributeValue>& Blanks() {
  static const absl::flat_hash_map<absl::string_view, AttributeValue> blanks = {
#define HLOV_ROW(key, name, type) {name, AttributeValue(std::in_place_type<type>)},
      HLOV_ATTRIBUTES(HLOV_ROW)
#undef HLOV_ROW
  };
  return blanks;
}

}  // namespace

AttributeValue BlankAttribute(absl::string_view name) {
  const auto found = Blanks().find(name);
  return found == Blanks().end() ? AttributeValue() : found->second;
}

bool IsAnnotation(absl::string_view name) {
  constexpr absl::string_view kAnnotations[] = {
      // Where an instruction came from, and what was measured of it.
      "metadata", "origin", "statistics",
      // The call still means its callee.
      "is_composite",
      // These say where a value lives, and not what it is. For an op that leaves its device they
      // do matter, and the prover makes them part of its name.
      "frontend_attributes", "parameter_replication", "sharding"};
  return absl::c_linear_search(kAnnotations, name);
}

bool IsHarmlessToRun(absl::string_view name) {
  // The first allows less precision than hlov gives, and VerifyRunnable looks at the second.
  return name == "operand_precision" || name == "result_accuracy" || IsAnnotation(name) ||
         Blanks().contains(name);
}

bool Attributes::AllKnown() const {
  return absl::c_all_of(entries_, [](const Entry& entry) {
    return IsAnnotation(entry.name) || Blanks().contains(entry.name);
  });
}

std::string AttributeText(const AttributeValue& value) {
  return std::visit([](const auto& typed) { return Text(typed); }, value);
}

const AttributeValue* Attributes::Find(absl::string_view name) const {
  for (const Entry& entry : entries_) {
    if (entry.name == name) return &entry.value;
  }
  return nullptr;
}

void Attributes::Set(Entry entry) {
  for (Entry& existing : entries_) {
    if (existing.name == entry.name) {
      existing = std::move(entry);
      return;
    }
  }
  entries_.push_back(std::move(entry));
}

void Attributes::Erase(absl::string_view name) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.name == name; });
}

std::string Attributes::Signature() const {
  std::vector<std::string> parts;
  for (const Entry& entry : entries_) {
    const auto* list = std::get_if<IntList>(&entry.value);
    if (IsAnnotation(entry.name) || (list && list->empty())) continue;
    parts.push_back(absl::StrCat(entry.name, "=", AttributeText(entry.value)));
  }
  absl::c_sort(parts);
  return absl::StrJoin(parts, ",");
}

}  // namespace hlov
