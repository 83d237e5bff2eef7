#include "hlov/python/plugin/compile_for_jax.h"

#include "hlov/compiler/compile.h"
#include "hlov/core/ir/devices.h"
#include "hlov/fuzz/trial/checked_compile.h"

namespace hlov::pjrt {

absl::StatusOr<Executable> CompileForJax(Module module, const Settings& settings) {
  if (HeaderCounts(module).total() > 1) return Unsupported("under JAX, hlov has one device");
  EntryLayout layout = module.entry_layout();
  for (Shape& parameter : layout.parameters) parameter = parameter.WithRowMajorLayouts();
  layout.result = layout.result.WithRowMajorLayouts();
  if (!layout.result.is_plain() || !Shape::Tuple(layout.parameters).is_plain())
    return Unsupported("hlov cannot hold all of ", Shape::Tuple(layout.parameters).ToString(),
                       " -> ", layout.result.ToString());
  module.declared_entry_layout = std::move(layout);
  const CompileOptions options{.code = {.backend = settings.backend, .interruptible = true}};
  return settings.checks ? CompileAndCheck(std::move(module), PipelineFor(options), options.code)
                         : Compile(std::move(module), options);
}

}  // namespace hlov::pjrt
