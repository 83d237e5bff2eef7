#include "hlov/python/plugin/compile_for_jax.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include "hlov/compiler/compile.h"
#include "hlov/core/ir/devices.h"
#include "hlov/fuzz/trial/checked_compile.h"
#include "hlov/passes/rewrite.h"

namespace hlov::pjrt {
namespace {

// An algorithm such as `dot_bf16_bf16_f32` rounds the operands to its first two types. hlov runs
// it only on operands that have those.
Instruction* FitDotToAlgorithm(Instruction& op, Builder& builder) {
  if (!op.Is(Opcode::kDot)) return nullptr;
  // These put an f32 product together from narrower ones, so that product itself will do.
  if (absl::StrContains(op[attr::kAlgorithm], "_f32_x") && op.shape.type() == ElementType::kF32) {
    Attributes attributes = op.attributes;
    attributes.Erase(attr::kAlgorithm.name);
    return builder.Op(Opcode::kDot, op.shape, op.operands, attributes);
  }
  const std::vector<std::string> words = absl::StrSplit(op[attr::kAlgorithm], '_');
  if (words.size() != 4) return nullptr;
  const std::optional<ElementType> left = ElementTypeNamed(words[1]);
  const std::optional<ElementType> right = ElementTypeNamed(words[2]);
  if (!left || !right ||
      (left == op.operand_shape(0).type() && right == op.operand_shape(1).type()))
    return nullptr;
  return builder.Op(Opcode::kDot, op.shape,
                    {builder.Convert(op.operand(0), *left), builder.Convert(op.operand(1), *right)},
                    op.attributes);
}

}  // namespace

absl::StatusOr<Executable> CompileForJax(Module module, const Settings& settings) {
  if (HeaderCounts(module).total() > 1) return Unsupported("under JAX, hlov has one device");
  EntryLayout layout = module.entry_layout();
  for (Shape& parameter : layout.parameters) parameter = parameter.WithRowMajorLayouts();
  layout.result = layout.result.WithRowMajorLayouts();
  if (!layout.result.is_plain() || !Shape::Tuple(layout.parameters).is_plain())
    return Unsupported("hlov cannot hold all of ", Shape::Tuple(layout.parameters).ToString(),
                       " -> ", layout.result.ToString());
  module.declared_entry_layout = std::move(layout);
  Rewrite(module, FitDotToAlgorithm);
  const CompileOptions options{.code = {.backend = settings.backend, .interruptible = true}};
  return settings.checks ? CompileAndCheck(std::move(module), PipelineFor(options), options.code)
                         : Compile(std::move(module), options);
}

}  // namespace hlov::pjrt
