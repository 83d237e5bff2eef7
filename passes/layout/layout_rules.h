// How the layouts of one op's operands and result relate.
//
// An operand leaf and a result leaf are linked if the layout of one suggests a layout for the
// other. Only some links are binding: see MustFollowResult.
#pragma once

#include "hlov/core/analysis/in_place.h"

namespace hlov {

// True if the op only passes buffers on, layouts and all. A bitcast does not: it has a layout of
// its own.
bool ForwardsLayouts(const Instruction& op);

// True if this operand has to be laid out as the result is.
bool MustFollowResult(const Instruction& op, int operand);

// The operand leaves that are linked to a leaf of the result, and the reverse.
std::vector<OperandLeaf> OperandsLinkedTo(const Instruction& op, int leaf);
std::vector<int> ResultsLinkedTo(const Instruction& op, OperandLeaf operand);

// Across a link, the layout that makes the op cheapest given the other end's, if there is one.
std::optional<IntList> OperandLayoutFor(const Instruction& op, const IntList& result_layout);
std::optional<IntList> ResultLayoutFor(const Instruction& op, const IntList& operand_layout);

// True for a reshape or transpose that, with the layouts it has, moves no byte.
bool MovesNoBytes(const Instruction& op);

}  // namespace hlov
