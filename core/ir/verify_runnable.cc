// hlov reads and prints more HLO than it can run. What it cannot run, it refuses by name.
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "hlov/core/ir/async.h"
#include "hlov/core/ir/check_each.h"
#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/verifier.h"

namespace hlov {
namespace {

// The most by which hlov's math functions are off, in units in the last place.
constexpr int kUlpsOfFunctions = 4;

// A product multiplies its operands as they are, and sums in the accumulator type of its result.
bool CanHonourAlgorithm(const Instruction& op) {
  const std::string& algorithm = op[attr::kAlgorithm];
  // The generator's shape rule has checked its algorithm.
  if (op.Is(Opcode::kRngBitGenerator) || algorithm == "unset") return true;
  if (!op.Is(Opcode::kDot) && !op.Is(Opcode::kConvolution)) return false;
  return algorithm == absl::StrCat("dot_", Name(op.operand_shape(0).type()), "_",
                                   Name(op.operand_shape(1).type()), "_",
                                   Name(AccumulatorType(op.shape.type())));
}

// A mode leaves the accuracy to the compiler. A tolerance, as in `{tolerance={ulps=8}}`, must allow
// hlov's.
bool CanHonourAccuracy(absl::string_view accuracy) {
  if (!absl::StrContains(accuracy, "tolerance")) return true;
  const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(accuracy, "ulps=");
  const absl::string_view digits = parts.second.substr(0, parts.second.find_first_of(",}"));
  int ulps = 0;
  return absl::SimpleAtoi(digits, &ulps) && ulps >= kUlpsOfFunctions;
}

bool CanHonour(const Instruction& op, const Attributes::Entry& attribute) {
  if (attribute.name == attr::kAlgorithm.name) return CanHonourAlgorithm(op);
  if (attribute.name == "result_accuracy") return CanHonourAccuracy(AttributeText(attribute.value));
  return true;
}

bool IsTransferBetweenDevices(const Instruction& op) {
  const AttributeValue* hints = op.attributes.Find("frontend_attributes");
  return hints && absl::StrContains(AttributeText(*hints), "_xla_send_recv_source_target_pairs");
}

absl::Status CheckAttributes(const Instruction& op) {
  for (const Attributes::Entry& entry : op.attributes.entries()) {
    if (!IsHarmlessToRun(entry.name)) {
      return Unsupported("hlov cannot run ", op.op_name(), " with the attribute ", entry.name);
    }
    if (!CanHonour(op, entry)) {
      return Unsupported("hlov cannot honour ", entry.name, "=", AttributeText(entry.value));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status VerifyRunnable(const Instruction& op) {
  if (op.Is(Opcode::kOpaque)) return Unsupported("hlov cannot run the op ", op.op_name());
  if (ExchangesData(op) && (IsStart(op) || !ResultOnSingleDevice(op)))
    HLOV_RETURN_IF_ERROR(Collective::Of(op, HeaderCounts(op.parent->module())).status());
  if (!op.shape.is_plain_or_bounded())
    return Unsupported("hlov cannot run the shape ", op.shape.ToString());
  if (IsPackingBitcast(op)) return Unsupported("hlov holds a 4-bit element in a byte of its own");
  if (op.Is(Opcode::kConstant) && !op.has_value()) {
    return Unsupported("its value was elided; dump the module with --xla_dump_large_constants");
  }
  if (IsTransferBetweenDevices(op)) {
    return Unsupported("hlov cannot run ", op.op_name(), " between devices");
  }
  // An effect's attributes are for the host, or for other devices.
  if (Family(op.opcode) == OpFamily::kEffect) return absl::OkStatus();
  return CheckAttributes(op);
}

absl::Status VerifyRunnable(const Module& module) {
  const auto check = [](const Instruction& op) { return VerifyRunnable(op); };
  for (const Computation* computation : module.PostOrder()) {
    HLOV_RETURN_IF_ERROR(CheckEachInstruction(*computation, check));
  }
  if (const std::optional<std::string> read = FindReadInFlight(module)) return Invalid(*read);
  HLOV_RETURN_IF_ERROR(CheckRowsAreStatic(module));
  return absl::OkStatus();
}

absl::Status VerifyRunnableInBuffers(const Module& module) {
  HLOV_RETURN_IF_ERROR(VerifyRunnable(module));
  const auto check = [](const Instruction& op) {
    if (op.shape.is_plain() && absl::c_none_of(op.shape.leaves(), std::mem_fn(&Shape::is_packed)))
      return absl::OkStatus();
    return Unsupported("hlov has no buffers of the shape ", op.shape.ToString());
  };
  for (const Computation* computation : module.PostOrder()) {
    HLOV_RETURN_IF_ERROR(CheckEachInstruction(*computation, check));
  }
  return absl::OkStatus();
}

}  // namespace hlov
