// The parts of HLO text that refer to nothing else: shapes and attribute values.
#pragma once

#include "hlov/core/ir/attributes.h"
#include "hlov/core/text/scanner.h"

namespace hlov {

// True if a shape comes next. It takes nothing.
bool AtShape(Scanner& in);
Shape ReadShape(Scanner& in);

// Reads a value of the type that `value` already has.
void ReadAttribute(Scanner& in, AttributeValue& value);

}  // namespace hlov
