#include "hlov/cli/report/buffer_chart.h"

#include <absl/strings/str_format.h>

#include "hlov/cli/report/html.h"
#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/analysis/live_ranges.h"

namespace hlov {
namespace {

// Lengths are in the units of the SVG, in which text is 11 high.
constexpr double kCaptionWidth = 190;
constexpr double kPlotWidth = 900;
constexpr double kMargin = 4;
constexpr double kGapBetweenLanes = 8;
// For an allocation with values at several offsets, and for one with all at its start.
constexpr double kTallLaneHeight = 200;
constexpr double kFlatLaneHeight = 22;
// So that the smallest value can still be seen and pointed at.
constexpr double kMinBoxSide = 2;
constexpr double kLineHeight = 12;
constexpr double kLetterWidth = 6.5;
// From the top left corner of a box or a lane to the start of its text's baseline.
constexpr double kLabelIndent = 3;
constexpr double kLabelBaseline = 11;
constexpr double kCaptionBaseline = 14;

constexpr size_t kMaxAllocationsDrawn = 40;

// The bytes of one value, over its live range.
struct Box {
  int64_t end() const { return offset + size; }

  Position value;
  LiveRange time;
  int64_t offset;
  int64_t size;
};

bool Overwrites(const Box& later, const Box& earlier) {
  // What a loop or branch takes or gives is another name for bytes that are already there.
  const Instruction& op = *later.value.instruction;
  if (IsControlFlow(op) || op.Is(Opcode::kParameter)) return false;
  // A value may take over its operand's bytes in the step in which it is made.
  const bool starts_while_live =
      earlier.time.first < later.time.first && later.time.first < earlier.time.last;
  const bool shares_bytes = later.offset < earlier.end() && earlier.offset < later.end();
  return starts_while_live && shares_bytes;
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
    const auto found = slices.find({position.instruction->name, position.leaf});
    if (found == slices.end() || position.instruction->Is(Opcode::kConstant)) continue;
    const BufferPlan::Slice& slice = *found->second;
    boxes[slice.allocation].push_back({.value = position,
                                       .time = live.values[value],
                                       .offset = slice.offset,
                                       .size = slice.size});
  }
  return boxes;
}

std::string Caption(const BufferPlan::Allocation& allocation) {
  using Kind = BufferPlan::Allocation::Kind;
  std::string kind = "temporaries";
  if (allocation.kind == Kind::kParameter) kind = absl::StrCat("parameter ", allocation.parameter);
  if (allocation.kind == Kind::kOutput) kind = "output";
  return absl::StrCat(kind, ", ", allocation.size, " B");
}

// The strip of the chart for one allocation: time runs to the right, and offsets run down.
struct Lane {
  std::string Rectangle(const Box& box, absl::string_view css_class,
                        const std::string& title) const {
    return absl::StrFormat(
        R"(<rect class="%s" x="%.1f" y="%.1f" width="%.1f" height="%.1f">%s</rect>)", css_class,
        X(box), Y(box), Width(box), Height(box), html::Tag("title", title));
  }
  // Nothing if the name does not fit in the box.
  std::string Label(const Box& box) const {
    const std::string name = box.value.ToString();
    const double name_width = kLetterWidth * static_cast<double>(name.size());
    if (Height(box) < kLineHeight || Width(box) < name_width) return "";
    return absl::StrFormat(R"(<text x="%.1f" y="%.1f">%s</text>)", X(box) + kLabelIndent,
                           Y(box) + kLabelBaseline, html::Escape(name));
  }
  // A box starts in the middle of the step that writes it, and ends in that of its last read.
  double X(const Box& box) const {
    return kCaptionWidth + step_width * static_cast<double>(box.time.first);
  }
  double Width(const Box& box) const {
    return std::max(kMinBoxSide, step_width * static_cast<double>(box.time.last - box.time.first));
  }
  double Y(const Box& box) const { return top + byte_height * static_cast<double>(box.offset); }
  double Height(const Box& box) const {
    return std::max(kMinBoxSide, byte_height * static_cast<double>(box.size));
  }

  double top;
  double step_width;
  double byte_height;
};

Box Intersection(const Box& a, const Box& b) {
  const int64_t offset = std::max(a.offset, b.offset);
  return {.value = a.value,
          .time = {.first = std::max(a.time.first, b.time.first),
                   .last = std::min(a.time.last, b.time.last)},
          .offset = offset,
          .size = std::min(a.end(), b.end()) - offset};
}

std::string Collisions(const Lane& lane, const std::vector<Box>& boxes) {
  std::string svg;
  for (const Box& earlier : boxes) {
    for (const Box& later : boxes) {
      if (!Overwrites(later, earlier)) continue;
      const std::string title = absl::StrCat(earlier.value.ToString(), " and ",
                                             later.value.ToString(), " are both needed here");
      svg += lane.Rectangle(Intersection(earlier, later), "collision", title);
    }
  }
  return svg;
}

using Instructions = std::set<const Instruction*>;

std::string DrawBoxes(const Lane& lane, const std::vector<Box>& boxes, const Instructions& marked) {
  std::string svg;
  std::vector<Box> marked_boxes;
  for (const Box& box : boxes) {
    const bool is_marked = marked.contains(box.value.instruction);
    if (is_marked) marked_boxes.push_back(box);
    const std::string title =
        absl::StrCat(box.value.ToString(), ": bytes [", box.offset, ", ", box.end(), "), steps ",
                     box.time.first, " to ", box.time.last);
    svg += lane.Rectangle(box, is_marked ? "named" : "value", title);
  }
  // Live ranges span whole loops and all branches, so only those that a refutation names are
  // compared.
  svg += Collisions(lane, marked_boxes);
  for (const Box& box : boxes) svg += lane.Label(box);
  return svg;
}

// Those with a marked value first, and then those with more values.
std::vector<int> AllocationsByInterest(const std::map<int, std::vector<Box>>& boxes,
                                       const Instructions& marked) {
  const auto is_marked = [&](const Box& box) { return marked.contains(box.value.instruction); };
  const auto interest = [&](int allocation) {
    return std::pair(absl::c_any_of(boxes.at(allocation), is_marked), boxes.at(allocation).size());
  };
  std::vector<int> order;
  for (const auto& entry : boxes) order.push_back(entry.first);
  absl::c_stable_sort(order, [&](int a, int b) { return interest(a) > interest(b); });
  return order;
}

}  // namespace

std::string BufferChart(const Module& module, const BufferPlan& plan, const Instructions& marked) {
  const std::map<int, std::vector<Box>> by_allocation = Boxes(module, plan);
  int64_t last_step = 1;
  for (const auto& [allocation, boxes] : by_allocation) {
    for (const Box& box : boxes) last_step = std::max(last_step, box.time.last);
  }
  std::vector<int> drawn = AllocationsByInterest(by_allocation, marked);
  std::string note;
  if (drawn.size() > kMaxAllocationsDrawn) {
    note =
        absl::StrCat(" ", drawn.size() - kMaxAllocationsDrawn, " more allocations are left out.");
    drawn.resize(kMaxAllocationsDrawn);
  }

  std::string svg;
  double top = kMargin;
  for (const int number : drawn) {
    const BufferPlan::Allocation& allocation = plan.allocations[number];
    const std::vector<Box>& boxes = by_allocation.at(number);
    const bool has_offsets = absl::c_any_of(boxes, [](const Box& box) { return box.offset > 0; });
    const double height = has_offsets ? kTallLaneHeight : kFlatLaneHeight;
    const Lane lane{
        .top = top,
        .step_width = kPlotWidth / static_cast<double>(last_step),
        .byte_height = height / static_cast<double>(std::max<int64_t>(allocation.size, 1))};
    absl::StrAppendFormat(&svg, R"(<text x="0" y="%.0f">%s</text>)", top + kCaptionBaseline,
                          Caption(allocation));
    absl::StrAppend(&svg, DrawBoxes(lane, boxes, marked), "\n");
    top += height + kGapBetweenLanes;
  }
  return absl::StrFormat(
      "<figure><svg class=\"chart\" role=\"img\" aria-label=\"buffers\" viewBox=\"0 0 %.0f "
      "%.0f\">\n%s</svg>\n"
      "<figcaption class=\"quiet\">Time runs to the right, and bytes run down within each "
      "allocation. Dark red is a collision.%s</figcaption></figure>\n",
      kCaptionWidth + kPlotWidth + kMargin, top, svg, note);
}

}  // namespace hlov
