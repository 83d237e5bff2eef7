#include "hlov/cli/io.h"

#include <nlohmann/json.hpp>

#include <iostream>

#include "hlov/core/text/files.h"
#include "hlov/core/text/npy.h"
#include "hlov/core/text/npz.h"
#include "hlov/core/text/parser.h"
#include "hlov/oracles/inputs.h"

namespace hlov::cli {

absl::StatusOr<Module> LoadModule(const std::string& path, bool verify) {
  HLOV_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  const std::string name = path == "-" ? "<stdin>" : path;
  return verify ? ParseModule(text, name) : ParseUnverifiedModule(text, name);
}

absl::StatusOr<Leaves> LoadArguments(const Module& module, const Flags& flags) {
  if (flags.inputs.empty()) return RandomArguments(module, flags.seed);
  HLOV_ASSIGN_OR_RETURN(Leaves arrays, ReadNpz(flags.inputs, "arg"));
  Leaves arguments;
  size_t next = 0;
  for (Instruction* parameter : module.entry()->parameters()) {
    for (Position position{parameter, 0}; position.leaf < parameter->shape.leaf_count();
         ++position.leaf) {
      if (position.shape().is_token()) {
        arguments.emplace_back();
        continue;
      }
      const ElementType type = position.shape().type();
      if (next < arrays.size() && arrays[next].type() == ElementType::kU8 &&
          IsForeignToNumpy(type) && ByteWidth(type) == 1) {
        arrays[next] = arrays[next].Reinterpreted(arrays[next].shape().WithType(type));
        // Clears the bits that a narrower type does not have.
        for (int64_t i = 0; i < arrays[next].size(); ++i)
          arrays[next].SetBits(i, arrays[next].Bits(i));
      }
      if (next == arrays.size() || !arrays[next].shape().Compatible(position.shape())) {
        return Invalid(
            flags.inputs, ": arg", next, " is ",
            next == arrays.size() ? "missing" : arrays[next].shape().ToStringWithoutLayouts(),
            ", but the parameter ", position.ToString(), " is ",
            position.shape().ToStringWithoutLayouts());
      }
      arguments.push_back(arrays[next++]);
    }
  }
  if (next < arrays.size())
    return Invalid(flags.inputs, " has ", arrays.size(), " arrays, but the module takes ", next);
  return arguments;
}

void Print(const Flags& flags, const Json& json, absl::string_view text) {
  if (flags.json) {
    std::cout << json.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) << '\n';
  } else {
    std::cout << text;
  }
}

void PrintError(const Flags& flags, absl::string_view message) {
  std::cerr << "hlov: " << message << '\n';
  Print(flags, {{"error", std::string(message)}}, "");
}

}  // namespace hlov::cli
