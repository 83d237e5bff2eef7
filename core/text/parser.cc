#include "hlov/core/text/parser.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include "hlov/core/base/limits.h"
#include "hlov/core/ir/shape_inference.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/literal_text.h"
#include "hlov/core/text/value_parser.h"

namespace hlov {
namespace {

constexpr absl::string_view kSourceTables[] = {"FileNames", "FunctionNames", "FileLocations",
                                               "StackFrames"};

// Where an attribute that names one computation puts it among an instruction's callees.
std::optional<size_t> CalleeSlot(absl::string_view attribute) {
  for (const char* first : {"to_apply", "calls", "condition", "select", "true_computation"}) {
    if (attribute == first) return 0;
  }
  for (const char* second : {"body", "scatter", "false_computation"}) {
    if (attribute == second) return 1;
  }
  return std::nullopt;
}

// Opaque ops and custom calls reuse the names of attributes with a syntax of their own.
AttributeValue BlankFor(const Instruction& instruction, absl::string_view name) {
  const bool typed = (!instruction.Is(Opcode::kOpaque) && !instruction.Is(Opcode::kCustomCall)) ||
                     name == attr::kOutputToOperandAliasing.name ||
                     name == attr::kOperandLayoutConstraints.name ||
                     name == attr::kCustomCallHasSideEffect.name;
  return typed ? BlankAttribute(name) : AttributeValue();
}

// For text that did not parse: what it is instead, if that is a usual mistake.
absl::string_view OtherFormat(absl::string_view text) {
  const absl::string_view start =
      absl::StripLeadingAsciiWhitespace(absl::StripPrefix(text, "\xEF\xBB\xBF")).substr(0, 200);
  const auto starts = [&](absl::string_view prefix) { return absl::StartsWith(start, prefix); };
  if (starts("\xFF\xFE") || starts("\xFE\xFF")) return "this is UTF-16; save it as UTF-8";
  if (starts("PK\x03\x04") || starts("\x1F\x8B") || starts("\xFD\x37zXZ"))
    return "this is an archive; unpack it first";
  if (absl::StrContains(text, "\x1B["))
    return "this text has a terminal's colour codes; save it without them";
  if (absl::StrContains(text, "```")) return "this text has Markdown's code fences; take them out";
  if (absl::StrContains(text, "\xC2\xA0"))
    return "this text has no-break spaces, as from a web page; replace them with spaces";
  if (absl::StrContains(text, "\xE2\x80\x9C"))
    return "this text has curly quotes, as from a web page; replace them with straight ones";
  if (starts("HloModule")) return "";
  if (!starts("/") && absl::StrContains(text, "HloModule "))
    return "other text comes before HloModule, such as the prefix of a log's lines; take it out";
  if (starts("ML\xEFR") || absl::StrContains(text, "func.func "))
    return "this is StableHLO, not HLO text; JAX gives that with lowered.as_text(\"hlo\")";
  if (starts("name: ") || starts("hlo_module {") || absl::c_any_of(start, [](char c) {
        return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c);
      })) {
    return "this is a protobuf or another binary file, not HLO text; XLA writes that with "
           "--xla_dump_hlo_as_text, and JAX gives it with lowered.as_text(\"hlo\")";
  }
  return "";
}

class Parser {
 public:
  Parser(absl::string_view text, absl::string_view file) : in_(text, file) {
    module_.source_name = std::string(file);
  }

  absl::StatusOr<Module> Parse() && {
    ReadHeader();
    ReadSourceTables();
    Computation* last = nullptr;
    do {
      last = ReadComputation();
    } while (!in_.AtEnd());
    for (const auto& [name, mark] : forward_references_) {
      if (!computations_.contains(name))
        in_.FailAt(mark, absl::StrCat("there is no computation named ", name));
    }
    HLOV_RETURN_IF_ERROR(in_.status());
    if (!module_.entry()) module_.set_entry(last);
    if (module_.name.empty()) module_.name = "module_" + module_.entry()->name();
    NameTheUnnamed();
    return std::move(module_);
  }

 private:
  struct Scope {
    Computation* computation;
    absl::flat_hash_map<absl::string_view, Instruction*> names;
  };

  absl::string_view ReadAttributeName(const Attributes& earlier) {
    const size_t mark = in_.Mark();
    const absl::string_view name = in_.Name("an attribute");
    if (earlier.Find(name)) in_.FailAt(mark, absl::StrCat(name, " is given twice"));
    in_.Expect("=");
    return name;
  }

  void ReadTextAttribute(absl::string_view name, Attributes& attributes) {
    attributes.Set({std::string(name), std::string(in_.Balanced())});
  }

  void ReadHeader() {
    if (!in_.AcceptWord("HloModule")) return;
    module_.name = std::string(in_.Name("the module's name"));
    in_.Accept(":");
    while (in_.Accept(",")) {
      const absl::string_view name = ReadAttributeName(module_.attributes);
      if (name == "is_scheduled") {
        module_.is_scheduled = Read<bool>();
      } else if (name == "input_output_alias") {
        module_.input_output_aliases = Read<Aliases>();
      } else if (name == "entry_computation_layout") {
        in_.Expect("{");
        const Shape parameters = ReadShape(in_);
        in_.Expect("->");
        module_.declared_entry_layout = EntryLayout{parameters.elements(), ReadShape(in_)};
        in_.Expect("}");
      } else {
        ReadTextAttribute(name, module_.attributes);
      }
    }
  }

  template <typename T>
  T Read() {
    AttributeValue value(std::in_place_type<T>);
    ReadAttribute(in_, value);
    return std::get<T>(std::move(value));
  }

  void ReadSourceTables() {
    for (const absl::string_view table : kSourceTables) {
      if (!in_.AcceptWord(table)) continue;
      absl::StrAppend(&module_.source_tables, table, "\n");
      while (absl::ascii_isdigit(in_.Peek())) {
        const int64_t row = in_.Integer();
        absl::StrAppend(&module_.source_tables, row, " ", in_.Balanced(), "\n");
      }
      module_.source_tables += '\n';
    }
  }

  Computation* ReadComputation() {
    const size_t mark = in_.Mark();
    const bool is_entry = in_.AcceptWord("ENTRY");
    const absl::string_view name = in_.Name("a computation");
    const auto announced = announced_.extract(name);
    Computation* computation =
        announced ? announced.mapped() : module_.AddNamedComputation(std::string(name));
    if (in_.Peek() == '(') {
      // The signature repeats what the instructions say.
      in_.List("(", ")", [&] {
        in_.Name("a parameter");
        in_.Expect(":");
        ReadShape(in_);
      });
      in_.Expect("->");
      ReadShape(in_);
    }
    open_computation_ = name;
    ReadBody(*computation);
    while (in_.Accept(",")) {
      ReadTextAttribute(ReadAttributeName(computation->attributes), computation->attributes);
    }
    if (!computations_.emplace(name, computation).second) {
      in_.FailAt(mark, absl::StrCat("there is already a computation named ", name));
    }
    if (is_entry && module_.entry()) in_.FailAt(mark, "there is already an ENTRY computation");
    if (is_entry) module_.set_entry(computation);
    return computation;
  }

  void ReadBody(Computation& computation) {
    const size_t start = in_.Mark();
    Scope scope{&computation, {}};
    in_.Expect("{");
    do {
      const size_t mark = in_.Mark();
      const bool is_root = in_.AcceptWord("ROOT");
      const absl::string_view name = in_.Name("an instruction");
      in_.Expect("=");
      Instruction instruction = ReadOperation(scope, mark, ReadOptionalShape());
      instruction.name = std::string(name);
      while (in_.Accept(",")) ReadInstructionAttribute(scope, instruction);
      Instruction* added = Finish(scope, mark, std::move(instruction));
      if (!scope.names.emplace(name, added).second) {
        in_.FailAt(mark, absl::StrCat("there is already an instruction named ", name));
      }
      if (is_root && computation.root()) in_.FailAt(mark, "this computation already has a ROOT");
      if (is_root) computation.set_root(added);
    } while (in_.ok() && !in_.Accept("}"));
    if (!in_.ok()) return;
    if (!computation.root()) computation.set_root(computation.instructions().back());
    if (const auto gap = absl::c_find(computation.parameters(), nullptr);
        gap != computation.parameters().end()) {
      in_.FailAt(start, absl::StrCat("this computation has no parameter(",
                                     gap - computation.parameters().begin(), ")"));
    }
  }

  std::optional<Shape> ReadOptionalShape() {
    return AtShape(in_) ? std::optional(ReadShape(in_)) : std::nullopt;
  }

  // Reads `opcode(operands)`.
  Instruction ReadOperation(Scope& scope, size_t mark, const std::optional<Shape>& shape) {
    const auto [line, column] = in_.LineAndColumn(mark);
    const absl::string_view name = in_.Name("an opcode");
    Instruction instruction{.opcode = OpcodeNamed(name), .line = line, .column = column};
    if (instruction.Is(Opcode::kOpaque)) instruction.verbatim = std::string(name);
    if (instruction.Is(Opcode::kParameter) || instruction.Is(Opcode::kConstant)) {
      if (!shape) in_.FailAt(mark, absl::StrCat("a ", name, " needs a shape"));
      instruction.shape = shape.value_or(Shape());
      in_.Expect("(");
      instruction.Is(Opcode::kConstant) ? ReadConstant(instruction)
                                        : ReadNumber(scope, instruction);
      in_.Expect(")");
    } else {
      instruction.shape = shape.value_or(kToInfer);
      in_.List("(", ")", [&] { instruction.operands.push_back(ReadOperand(scope)); });
    }
    return instruction;
  }

  void ReadNumber(const Scope& scope, Instruction& parameter) {
    const size_t mark = in_.Mark();
    const int64_t number = parameter.parameter_number = in_.Integer();
    const auto& known = scope.computation->parameters();
    // Every lower number takes up some text, so a larger one cannot be right.
    if (number < 0 || static_cast<size_t>(number) > mark + in_.remaining()) {
      in_.FailAt(mark, "parameters are numbered from 0, with no gaps");
    } else if (number < std::ssize(known) && known[number]) {
      in_.FailAt(mark, absl::StrCat(known[number]->name, " already has this number"));
    }
  }

  void ReadConstant(Instruction& constant) {
    const size_t mark = in_.Mark();
    if (!constant.shape.is_plain() || constant.shape.is_tuple() || AtEllipsis()) {
      const absl::string_view text = in_.Balanced();
      if (!constant.shape.is_plain() || absl::StrContains(text, "...")) {
        constant.verbatim = std::string(text);
        return;
      }
      in_.Rewind(mark);
    }
    constant.literals = ReadValue(in_, constant.shape);
  }

  bool AtEllipsis() {
    const size_t mark = in_.Mark();
    const bool found = in_.Accept("{") && in_.Accept("...");
    in_.Rewind(mark);
    return found;
  }

  Instruction* ReadOperand(Scope& scope) {
    const std::optional<Shape> shape = ReadOptionalShape();
    const size_t mark = in_.Mark();
    const absl::string_view name = in_.Name("an operand");
    if (in_.Peek() == '(') {
      in_.Rewind(mark);
      Instruction* nested = nullptr;
      in_.Nested([&] { nested = Finish(scope, mark, ReadOperation(scope, mark, shape)); });
      return nested;
    }
    Instruction* operand = Lookup(scope.names, mark, name, "instruction");
    if (operand && shape && !shape->Compatible(operand->shape)) {
      in_.FailAt(
          mark, absl::StrCat(name, " is ", operand->shape.ToString(), ", not ", shape->ToString()));
    }
    return operand;
  }

  template <typename T>
  T* Lookup(const absl::flat_hash_map<absl::string_view, T*>& names, size_t mark,
            absl::string_view name, absl::string_view kind) {
    const auto found = names.find(name);
    if (found != names.end()) return found->second;
    in_.FailAt(mark, absl::StrCat("no ", kind, " named ", name, " comes before this"));
    return nullptr;
  }

  // XLA may print a callee after its caller.
  Computation* Named(absl::string_view name, size_t mark) {
    if (const auto known = computations_.find(name); known != computations_.end())
      return known->second;
    if (name == open_computation_) {
      in_.FailAt(mark, absl::StrCat(name, " calls itself"));
      return nullptr;
    }
    Computation*& callee = announced_[name];
    if (!callee) {
      callee = module_.AddNamedComputation(std::string(name));
      forward_references_.emplace_back(name, mark);
    }
    return callee;
  }

  Computation* ReadCallee() {
    const size_t mark = in_.Mark();
    if (in_.Peek() != '{') return Named(in_.Name("a computation"), mark);
    Computation* in_place = module_.AddNamedComputation("");
    in_.Nested([&] { ReadBody(*in_place); });
    return in_place;
  }

  void ReadInstructionAttribute(const Scope& scope, Instruction& instruction) {
    const absl::string_view name = ReadAttributeName(instruction.attributes);
    if (name == "control-predecessors") {
      in_.List("{", "}", [&] {
        const size_t mark = in_.Mark();
        instruction.control_predecessors.push_back(
            Lookup(scope.names, mark, in_.Name("an instruction"), "instruction"));
      });
    } else if (name == "branch_computations" || name == "called_computations") {
      instruction.callee_attribute = std::string(name);
      in_.List("{", "}", [&] { instruction.callees.push_back(ReadCallee()); });
    } else if (const std::optional<size_t> slot = CalleeSlot(name)) {
      instruction.callee_attribute = std::string(name);
      instruction.callees.resize(std::max(instruction.callees.size(), *slot + 1));
      instruction.callees[*slot] = ReadCallee();
    } else {
      AttributeValue value = BlankFor(instruction, name);
      ReadAttribute(in_, value);
      instruction.attributes.Set({std::string(name), std::move(value)});
    }
  }

  Instruction* Finish(const Scope& scope, size_t mark, Instruction instruction) {
    if (absl::c_linear_search(instruction.callees, nullptr)) {
      in_.FailAt(mark,
                 absl::StrCat("this ", instruction.op_name(), " lacks one of its computations"));
    }
    const auto is_unread = [](const Computation* callee) { return callee->root() == nullptr; };
    if (in_.ok() && instruction.shape == kToInfer && absl::c_any_of(instruction.callees, is_unread))
      in_.FailAt(
          mark, absl::StrCat("this ", instruction.op_name(),
                             " needs a shape, since no computation that it names comes before it"));
    if (in_.ok() && instruction.shape == kToInfer) {
      instruction.shape = Shape();
      const absl::StatusOr<Shape> shape = InferShape(instruction);
      if (shape.ok()) instruction.shape = *shape;
      if (!shape.ok() || instruction.Is(Opcode::kOpaque) || instruction.Is(Opcode::kCustomCall)) {
        in_.FailAt(mark, absl::StrCat("cannot infer the shape of this ", instruction.op_name(),
                                      shape.ok() ? "" : ": ", shape.status().message()));
      }
    }
    return in_.ok() ? scope.computation->AddNamed(std::move(instruction)) : nullptr;
  }

  // Left to the end, when every name that the text uses is known.
  void NameTheUnnamed() {
    for (const auto& computation : module_.computations()) {
      if (computation->name().empty()) computation->set_name(module_.NewName("region"));
      for (Instruction* instruction : computation->instructions()) {
        if (instruction->name.empty()) instruction->name = module_.NewName(instruction->op_name());
      }
    }
  }

  // Stands for a shape that the text left out. No text can spell it.
  static inline const Shape kToInfer = Shape::Array(ElementType::kToken, {1});

  Scanner in_;
  Module module_{""};
  absl::flat_hash_map<absl::string_view, Computation*> computations_;
  // Those that have been named and not yet read, and where each was first named.
  absl::flat_hash_map<absl::string_view, Computation*> announced_;
  std::vector<std::pair<absl::string_view, size_t>> forward_references_;
  absl::string_view open_computation_;
};

}  // namespace

absl::StatusOr<Module> ParseUnverifiedModule(absl::string_view text, absl::string_view file) {
  absl::StatusOr<Module> module = Parser(text, file).Parse();
  const absl::string_view other = module.ok() ? "" : OtherFormat(text);
  if (!other.empty()) return Invalid(file, ": ", other);
  return module;
}

absl::StatusOr<Module> ParseModule(absl::string_view text, absl::string_view file) {
  HLOV_ASSIGN_OR_RETURN(Module module, ParseUnverifiedModule(text, file));
  HLOV_RETURN_IF_ERROR(Verify(module));
  return module;
}

}  // namespace hlov
