// Value numbering, of instructions and of the computations that they call. So two reductions are
// equal even if each has a reducer of its own.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

class ValueNumbering {
 public:
  // Equal for instructions that do the same, whatever their operands are.
  std::string OperationOf(const Instruction& op);
  // Equal for instructions of one computation that compute the same.
  std::string KeyOf(const Instruction& op);

 private:
  // Equal for computations that have the same instructions in the same order.
  int NumberOf(const Computation& computation);
  int Intern(std::string text);

  int next_number_ = 0;
  absl::flat_hash_map<std::string, int> text_numbers_;
  absl::flat_hash_map<const Computation*, int> computation_numbers_;
};

}  // namespace hlov
