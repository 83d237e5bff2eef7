#include "hlov/oracles/compare/runner.h"

#include "hlov/oracles/interpreter/interpreter.h"

namespace hlov {

Runner InterpreterRunner(int64_t max_steps) {
  return [max_steps](Module module) -> absl::StatusOr<RunnableModule> {
    const auto kept = std::make_shared<const Module>(std::move(module));
    return [kept, max_steps](const Leaves& arguments, Host& host) -> absl::StatusOr<Leaves> {
      HLOV_ASSIGN_OR_RETURN(const Interpretation run,
                            Interpret(*kept, arguments, {&host, max_steps}));
      return run.results;
    };
  };
}

}  // namespace hlov
