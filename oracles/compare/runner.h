// A fast way to run whole modules, which the checker is handed so that it need not know a compiler.
#pragma once

#include <functional>

#include "hlov/core/ir/host.h"
#include "hlov/core/ir/module.h"

namespace hlov {

// Takes and gives leaves, as the interpreter does. An error from the host must end the run.
using RunnableModule = std::function<absl::StatusOr<Leaves>(const Leaves& arguments, Host& host)>;

// Its floats may round differently from the interpreter's. Several threads may call it at once.
using Runner = std::function<absl::StatusOr<RunnableModule>(Module module)>;

// The reference interpreter as a runner.
Runner InterpreterRunner(int64_t max_steps);

}  // namespace hlov
