#include "hlov/cli/report/buffer_chart.h"

#include <absl/strings/str_format.h>

#include "hlov/cli/report/html.h"
#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/analysis/live_ranges.h"

namespace hlov {
namespace {

constexpr double kLeft = 190;
constexpr double kWidth = 900;
constexpr size_t kMaxAllocations = 40;

struct Box {
  Position value;
  LiveRange time;
  int64_t offset;
  int64_t size;
};

// A value may take over its operand's bytes in the step in which it is made. What a loop or branch
// takes or gives is not a write at all, but another name for bytes that are already there.
bool Overwrites(const Box& later, const Box& earlier) {
  const Instruction& op = *later.value.instruction;
  return !IsControlFlow(op) && !op.Is(Opcode::kParameter) &&
         earlier.time.first < later.time.first && later.time.first < earlier.time.last &&
         later.offset < earlier.offset + earlier.size && earlier.offset < later.offset + later.size;
}

// By allocation.
std::map<int, std::vector<Box>> Boxes(const Module& module, const BufferPlan& plan) {
  const Dataflow dataflow(module);
  const LiveRanges live(module, dataflow);
  absl::flat_hash_map<std::pair<absl::string_view, int>, const BufferPlan::Slice*> slices;
  for (const BufferPlan::Slice& slice : plan.slices)
    slices[{slice.instruction, slice.leaf}] = &slice;
  std::map<int, std::vector<Box>> boxes;
  for (ValueId value = 0; value < dataflow.value_count(); ++value) {
    const Position position = dataflow.definition(value);
    const auto slice = slices.find({position.instruction->name, position.leaf});
    if (slice != slices.end() && !position.instruction->Is(Opcode::kConstant))
      boxes[slice->second->allocation].push_back(
          {position, live.values[value], slice->second->offset, slice->second->size});
  }
  return boxes;
}

std::string Caption(const BufferPlan::Allocation& allocation) {
  using Kind = BufferPlan::Allocation::Kind;
  const std::string kind = allocation.kind == Kind::kParameter
                               ? absl::StrCat("parameter ", allocation.parameter)
                           : allocation.kind == Kind::kOutput ? "output"
                                                              : "temporaries";
  return absl::StrCat(kind, ", ", allocation.size, " B");
}

// One allocation: time runs to the right, and offsets run down.
struct Lane {
  std::string Rectangle(const Box& box, absl::string_view css_class,
                        const std::string& title) const {
    return absl::StrFormat(
        R"(<rect class="%s" x="%.1f" y="%.1f" width="%.1f" height="%.1f">%s</rect>)", css_class,
        X(box), Y(box), Width(box), Height(box), html::Tag("title", title));
  }
  std::string Name(const Box& box) const {
    const std::string name = box.value.ToString();
    if (Height(box) < 12 || Width(box) < 6.5 * static_cast<double>(name.size())) return "";
    return absl::StrFormat(R"(<text x="%.1f" y="%.1f">%s</text>)", X(box) + 3, Y(box) + 11,
                           html::Escape(name));
  }
  // A box starts in the middle of the step that writes it, and ends in that of its last read.
  double X(const Box& box) const { return kLeft + step * static_cast<double>(box.time.first); }
  double Width(const Box& box) const {
    return std::max(2.0, step * static_cast<double>(box.time.last - box.time.first));
  }
  double Y(const Box& box) const { return top + byte * static_cast<double>(box.offset); }
  double Height(const Box& box) const {
    return std::max(2.0, byte * static_cast<double>(box.size));
  }

  double top, step, byte;
};

std::string Collisions(const Lane& lane, const std::vector<Box>& boxes) {
  std::string svg;
  for (const Box& a : boxes) {
    for (const Box& b : boxes) {
      if (!Overwrites(b, a)) continue;
      const int64_t offset = std::max(a.offset, b.offset);
      const Box both{a.value,
                     {std::max(a.time.first, b.time.first), std::min(a.time.last, b.time.last)},
                     offset,
                     std::min(a.offset + a.size, b.offset + b.size) - offset};
      svg += lane.Rectangle(
          both, "collision",
          absl::StrCat(a.value.ToString(), " and ", b.value.ToString(), " are both needed here"));
    }
  }
  return svg;
}

}  // namespace

std::string BufferChart(const Module& module, const BufferPlan& plan,
                        const std::set<const Instruction*>& marked) {
  const std::map<int, std::vector<Box>> by_allocation = Boxes(module, plan);
  const auto is_marked = [&](const Box& box) { return marked.contains(box.value.instruction); };
  int64_t end = 1;
  std::vector<int> order;
  for (const auto& [allocation, boxes] : by_allocation) {
    order.push_back(allocation);
    for (const Box& box : boxes) end = std::max(end, box.time.last);
  }
  absl::c_stable_sort(order, [&](int a, int b) {
    const auto interest = [&](int each) {
      return std::pair(absl::c_any_of(by_allocation.at(each), is_marked),
                       by_allocation.at(each).size());
    };
    return interest(a) > interest(b);
  });
  const size_t hidden = order.size() - std::min(order.size(), kMaxAllocations);
  order.resize(order.size() - hidden);

  std::string svg;
  double top = 4;
  for (const int number : order) {
    const BufferPlan::Allocation& allocation = plan.allocations[number];
    const std::vector<Box>& boxes = by_allocation.at(number);
    const double height =
        absl::c_any_of(boxes, [](const Box& box) { return box.offset > 0; }) ? 200 : 22;
    const Lane lane{top, kWidth / static_cast<double>(end),
                    height / static_cast<double>(std::max<int64_t>(allocation.size, 1))};
    absl::StrAppendFormat(&svg, R"(<text x="0" y="%.0f">%s</text>)", top + 14, Caption(allocation));
    for (const Box& box : boxes) {
      svg += lane.Rectangle(
          box, is_marked(box) ? "named" : "value",
          absl::StrCat(box.value.ToString(), ": bytes [", box.offset, ", ", box.offset + box.size,
                       "), steps ", box.time.first, " to ", box.time.last));
    }
    // Live ranges span whole loops and all branches, so only those that a refutation names are
    // compared.
    std::vector<Box> named;
    absl::c_copy_if(boxes, std::back_inserter(named), is_marked);
    svg += Collisions(lane, named);
    for (const Box& box : boxes) svg += lane.Name(box);
    top += height + 8;
    svg += "\n";
  }
  return absl::StrFormat(
      "<figure><svg class=\"chart\" role=\"img\" aria-label=\"buffers\" viewBox=\"0 0 %.0f "
      "%.0f\">\n%s</svg>\n"
      "<figcaption class=\"quiet\">Time runs to the right, and bytes run down within each "
      "allocation. Dark red is a collision.%s</figcaption></figure>\n",
      kLeft + kWidth + 4, top, svg,
      hidden == 0 ? "" : absl::StrCat(" ", hidden, " more allocations are left out."));
}

}  // namespace hlov
