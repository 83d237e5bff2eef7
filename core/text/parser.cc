// A recursive-descent parser. Errors are sticky in the scanner, so each step carries on after one,
// and may then give null. Such a value is never added to the module.
#include "hlov/core/text/parser.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "hlov/core/ir/shape_inference.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/literal_text.h"
#include "hlov/core/text/value_parser.h"
#include "hlov/core/text/wrong_format.h"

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

// An empty value of the type that the attribute has on this op.
AttributeValue BlankFor(const Instruction& instruction, absl::string_view name) {
  // These reuse the names of attributes with a syntax of their own, so most are kept as text.
  const bool has_own_syntax =
      instruction.Is(Opcode::kOpaque) || instruction.Is(Opcode::kCustomCall);
  const bool is_read_on_any_op = name == attr::kOutputToOperandAliasing.name ||
                                 name == attr::kOperandLayoutConstraints.name ||
                                 name == attr::kCustomCallHasSideEffect.name;
  if (has_own_syntax && !is_read_on_any_op) return std::string();
  // A collective-permute has a list of sizes for each pair.
  if (name == attr::kSliceSizes.name && !instruction.Is(Opcode::kGather)) return std::string();
  return BlankAttribute(name);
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
      if (!defined_.contains(name)) {
        in_.FailAt(mark, absl::StrCat("there is no computation named ", name));
      }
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

  // An instruction that is being read, and is not yet in its computation.
  struct Pending {
    Instruction instruction;
    // Where its text starts.
    size_t mark = 0;
    // Otherwise the text left the shape out, and it is to be inferred.
    bool has_shape = false;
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
        module_.declared_entry_layout = ReadEntryLayout();
      } else {
        ReadTextAttribute(name, module_.attributes);
      }
    }
  }

  // Reads `{(parameters)->result}`.
  EntryLayout ReadEntryLayout() {
    EntryLayout layout;
    in_.Expect("{");
    layout.parameters = ReadShape(in_).elements();
    in_.Expect("->");
    layout.result = ReadShape(in_);
    in_.Expect("}");
    return layout;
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
    const auto placeholder = placeholders_.extract(name);
    Computation* computation =
        placeholder ? placeholder.mapped() : module_.AddNamedComputation(std::string(name));
    if (in_.Peek() == '(') SkipSignature();
    open_computation_ = name;
    ReadBody(*computation);
    while (in_.Accept(",")) {
      ReadTextAttribute(ReadAttributeName(computation->attributes), computation->attributes);
    }
    if (!defined_.emplace(name, computation).second) {
      in_.FailAt(mark, absl::StrCat("there is already a computation named ", name));
    }
    if (is_entry) {
      if (module_.entry()) in_.FailAt(mark, "there is already an ENTRY computation");
      module_.set_entry(computation);
    }
    return computation;
  }

  // `(name: shape, ...) -> shape` only repeats what the instructions say.
  void SkipSignature() {
    in_.List("(", ")", [&] {
      in_.Name("a parameter");
      in_.Expect(":");
      ReadShape(in_);
    });
    in_.Expect("->");
    ReadShape(in_);
  }

  void ReadBody(Computation& computation) {
    const size_t mark = in_.Mark();
    Scope scope{.computation = &computation};
    in_.Expect("{");
    do {
      ReadInstruction(scope);
    } while (in_.ok() && !in_.Accept("}"));
    if (!in_.ok()) return;
    if (!computation.root()) computation.set_root(computation.instructions().back());
    const std::vector<Instruction*>& parameters = computation.parameters();
    const auto gap = absl::c_find(parameters, nullptr);
    if (gap != parameters.end()) {
      const int64_t number = gap - parameters.begin();
      in_.FailAt(mark, absl::StrCat("this computation has no parameter(", number, ")"));
    }
  }

  // Reads `ROOT name = shape opcode(operands), attributes`.
  void ReadInstruction(Scope& scope) {
    const size_t mark = in_.Mark();
    const bool is_root = in_.AcceptWord("ROOT");
    const absl::string_view name = in_.Name("an instruction");
    in_.Expect("=");
    Pending pending = ReadOperation(scope, mark, ReadOptionalShape());
    pending.instruction.name = std::string(name);
    while (in_.Accept(",")) ReadInstructionAttribute(scope, pending.instruction);
    Instruction* added = AddToComputation(scope, std::move(pending));
    if (!scope.names.emplace(name, added).second) {
      in_.FailAt(mark, absl::StrCat("there is already an instruction named ", name));
    }
    if (is_root) {
      if (scope.computation->root()) in_.FailAt(mark, "this computation already has a ROOT");
      scope.computation->set_root(added);
    }
  }

  std::optional<Shape> ReadOptionalShape() {
    if (!AtShape(in_)) return std::nullopt;
    return ReadShape(in_);
  }

  // Reads `opcode(operands)`.
  Pending ReadOperation(Scope& scope, size_t mark, const std::optional<Shape>& shape) {
    const auto [line, column] = in_.LineAndColumn(mark);
    const absl::string_view name = in_.Name("an opcode");
    Pending pending{.instruction = {.opcode = OpcodeNamed(name), .line = line, .column = column},
                    .mark = mark,
                    .has_shape = shape.has_value()};
    Instruction& instruction = pending.instruction;
    if (shape) instruction.shape = *shape;
    if (instruction.Is(Opcode::kOpaque)) instruction.verbatim = std::string(name);
    if (!instruction.Is(Opcode::kParameter) && !instruction.Is(Opcode::kConstant)) {
      in_.List("(", ")", [&] { instruction.operands.push_back(ReadOperand(scope)); });
      return pending;
    }
    if (!shape) in_.FailAt(mark, absl::StrCat("a ", name, " needs a shape"));
    in_.Expect("(");
    if (instruction.Is(Opcode::kConstant)) {
      ReadConstant(instruction);
    } else {
      instruction.parameter_number = ReadParameterNumber(scope);
    }
    in_.Expect(")");
    return pending;
  }

  int64_t ReadParameterNumber(const Scope& scope) {
    const size_t mark = in_.Mark();
    const int64_t number = in_.Integer();
    const std::vector<Instruction*>& known = scope.computation->parameters();
    // Every lower number takes up some text, so one above the text's length cannot be right.
    if (number < 0 || static_cast<size_t>(number) > mark + in_.remaining()) {
      in_.FailAt(mark, "parameters are numbered from 0, with no gaps");
    } else if (number < std::ssize(known) && known[number]) {
      in_.FailAt(mark, absl::StrCat(known[number]->name, " already has this number"));
    }
    return number;
  }

  // A value stays as text if hlov cannot hold its shape, or if XLA elided some of it as `...`.
  void ReadConstant(Instruction& constant) {
    if (!constant.shape.is_plain()) {
      constant.verbatim = std::string(in_.Balanced());
      return;
    }
    // Only these can be elided, so a large array is not scanned twice.
    if (constant.shape.is_tuple() || AtEllipsis()) {
      const size_t mark = in_.Mark();
      const absl::string_view text = in_.Balanced();
      if (absl::StrContains(text, "...")) {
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

  // A name, or a whole operation as in `add(x, negate(y))`. Either may follow a shape.
  Instruction* ReadOperand(Scope& scope) {
    const std::optional<Shape> shape = ReadOptionalShape();
    const size_t mark = in_.Mark();
    const absl::string_view name = in_.Name("an operand");
    if (in_.Peek() == '(') {
      in_.Rewind(mark);
      Instruction* nested = nullptr;
      in_.Nested([&] { nested = AddToComputation(scope, ReadOperation(scope, mark, shape)); });
      return nested;
    }
    Instruction* operand = FindInstruction(scope, name, mark);
    if (operand && shape && !shape->Compatible(operand->shape)) {
      in_.FailAt(
          mark, absl::StrCat(name, " is ", operand->shape.ToString(), ", not ", shape->ToString()));
    }
    return operand;
  }

  Instruction* FindInstruction(const Scope& scope, absl::string_view name, size_t mark) {
    const auto found = scope.names.find(name);
    if (found != scope.names.end()) return found->second;
    in_.FailAt(mark, absl::StrCat("no instruction named ", name, " comes before this"));
    return nullptr;
  }

  // XLA may print a callee after its caller. Until then it is an empty placeholder.
  Computation* FindOrDeclareComputation(absl::string_view name, size_t mark) {
    const auto known = defined_.find(name);
    if (known != defined_.end()) return known->second;
    if (name == open_computation_) {
      in_.FailAt(mark, absl::StrCat(name, " calls itself"));
      return nullptr;
    }
    Computation*& placeholder = placeholders_[name];
    if (placeholder == nullptr) {
      placeholder = module_.AddNamedComputation(std::string(name));
      forward_references_.push_back({.name = name, .mark = mark});
    }
    return placeholder;
  }

  // A name, or a body in braces.
  Computation* ReadCallee() {
    const size_t mark = in_.Mark();
    if (in_.Peek() != '{') return FindOrDeclareComputation(in_.Name("a computation"), mark);
    Computation* unnamed = module_.AddNamedComputation("");
    in_.Nested([&] { ReadBody(*unnamed); });
    return unnamed;
  }

  void ReadInstructionAttribute(const Scope& scope, Instruction& instruction) {
    const absl::string_view name = ReadAttributeName(instruction.attributes);
    if (name == "control-predecessors") {
      in_.List("{", "}", [&] {
        const size_t mark = in_.Mark();
        const absl::string_view predecessor = in_.Name("an instruction");
        instruction.control_predecessors.push_back(FindInstruction(scope, predecessor, mark));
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

  Instruction* AddToComputation(const Scope& scope, Pending&& pending) {
    Instruction& instruction = pending.instruction;
    if (absl::c_linear_search(instruction.callees, nullptr)) {
      in_.FailAt(pending.mark,
                 absl::StrCat("this ", instruction.op_name(), " lacks one of its computations"));
    }
    if (in_.ok() && !pending.has_shape) InferOmittedShape(instruction, pending.mark);
    if (!in_.ok()) return nullptr;
    return scope.computation->AddNamed(std::move(instruction));
  }

  void InferOmittedShape(Instruction& instruction, size_t mark) {
    const auto is_unread = [](const Computation* callee) { return callee->root() == nullptr; };
    if (absl::c_any_of(instruction.callees, is_unread)) {
      in_.FailAt(
          mark, absl::StrCat("this ", instruction.op_name(),
                             " needs a shape, since no computation that it names comes before it"));
      return;
    }
    const auto fail = [&](const auto&... reason) {
      in_.FailAt(mark,
                 absl::StrCat("cannot infer the shape of this ", instruction.op_name(), reason...));
    };
    absl::StatusOr<Shape> shape = InferShape(instruction);
    if (!shape.ok()) {
      fail(": ", shape.status().message());
    } else if (instruction.Is(Opcode::kOpaque) || instruction.Is(Opcode::kCustomCall)) {
      // Their rule accepts whatever shape they have.
      fail();
    } else {
      instruction.shape = *std::move(shape);
    }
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

  struct Reference {
    absl::string_view name;
    size_t mark;
  };

  Scanner in_;
  Module module_{""};
  // The computations that have been read, and those that have only been named so far.
  absl::flat_hash_map<absl::string_view, Computation*> defined_;
  absl::flat_hash_map<absl::string_view, Computation*> placeholders_;
  // Where each placeholder was first named.
  std::vector<Reference> forward_references_;
  absl::string_view open_computation_;
};

}  // namespace

absl::StatusOr<Module> ParseUnverifiedModule(absl::string_view text, absl::string_view file) {
  absl::StatusOr<Module> module = Parser(text, file).Parse();
  if (module.ok()) return module;
  const std::optional<absl::string_view> advice = DiagnoseWrongFormat(text);
  if (advice) return Invalid(file, ": ", *advice);
  return module;
}

absl::StatusOr<Module> ParseModule(absl::string_view text, absl::string_view file) {
  HLOV_ASSIGN_OR_RETURN(Module module, ParseUnverifiedModule(text, file));
  HLOV_RETURN_IF_ERROR(Verify(module));
  return module;
}

}  // namespace hlov
