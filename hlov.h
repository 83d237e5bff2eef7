// hlov as a compiler library: link to hlov::compiler. To run saved executables, hlov::runtime and
// hlov/core/runtime/executable.h are enough.
#pragma once

// IWYU pragma: begin_exports
#include "hlov/compiler/compile.h"
#include "hlov/core/ir/builder.h"
#include "hlov/core/runtime/executable.h"
#include "hlov/core/runtime/queue_host.h"
#include "hlov/core/text/parser.h"
#include "hlov/core/text/printer.h"
// IWYU pragma: end_exports
