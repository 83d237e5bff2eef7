#include "hlov/core/codegen/op_buffers.h"

#include "hlov/core/analysis/in_place.h"
#include "hlov/core/ir/async.h"

namespace hlov::codegen {

bool NeedsCode(const Instruction& op) {
  // A transfer happens all at once: in the send, in the recv-done, and in any other done.
  if (op.Is(Opcode::kRecv) || op.Is(Opcode::kSendDone) || IsStart(op)) return false;
  if (Family(op.opcode) == OpFamily::kEffect) return true;
  if (op.Is(Opcode::kParameter) || op.Is(Opcode::kConstant) || OnlyForwards(op)) return false;
  return op.shape.byte_size() > 0;
}

std::vector<Position> OperandsAndResults(Instruction& op) {
  InstructionList holders = op.operands;
  holders.push_back(&op);
  std::vector<Position> positions;
  for (Instruction* holder : holders) {
    for (int leaf = 0; leaf < holder->shape.leaf_count(); ++leaf) {
      positions.push_back({holder, leaf});
    }
  }
  return positions;
}

std::vector<Position> ZeroedLeaves(Instruction& op) {
  std::vector<Position> leaves;
  for (int leaf = 0; IsStart(op) && leaf < op.shape.leaf_count(); ++leaf) {
    const InFlight parts(op);
    const bool is_context = !parts.is_operand(leaf) && !parts.is_result(leaf);
    if (is_context && op.shape.leaf(leaf).byte_size() > 0) leaves.push_back({&op, leaf});
  }
  if (!op.Is(Opcode::kSend) && !op.Is(Opcode::kRecv)) return leaves;
  const int first_own_leaf = static_cast<int>(Forwarded(op).size());
  for (int leaf = first_own_leaf; leaf < op.shape.leaf_count(); ++leaf) {
    if (op.shape.leaf(leaf).byte_size() > 0) leaves.push_back({&op, leaf});
  }
  return leaves;
}

}  // namespace hlov::codegen
