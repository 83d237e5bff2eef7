// One element of an array, as an expression over index variables and the elements of unknown
// arrays.
//
// Formulas are hash-consed, and the functions that make them (indices.h, scalars.h, folds.h) put
// them in a normal form. So most rewrites leave the formula of an element as it was, at any size of
// array. For x = s32[4,6], and a variable i in [0, 4), all three of these
//
//   reduce(x), dimensions={1}
//   reduce(transpose(x)), dimensions={0}
//   reduce(reshape(x) to [4,2,3]), dimensions={1,2}
//
// have at i the formula `fold add over k in [0, 6) of x[6i + k]`.
//
// Guarantee: each such function returns a formula that equals what was asked for, for all values of
// the variables within their ranges. With FloatModel::kReals, floats count as real numbers.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "hlov/oracles/interpreter/scalar_ops.h"
#include "hlov/proofs/values/terms/term.h"

namespace hlov::formulas {

class FormulaTable;
struct Formula;
using Expr = const Formula*;
using Exprs = absl::InlinedVector<Expr, 2>;

// Bounds on an integer, both included.
struct Range {
  Int128 low = 0;
  Int128 high = 0;
};

// No factor, constant or atom of an index goes beyond this, so that its range fits in an Int128.
inline constexpr int64_t kMaxIndex = int64_t{1} << 60;

// The value of an element is clamped to this before it becomes an index. No array is that large.
inline constexpr int64_t kMaxValue = int64_t{1} << 58;

// A mathematical integer: a constant plus multiples of atoms.
struct Index {
  struct Addend {
    Expr atom;
    int64_t factor;
  };

  // NOLINTNEXTLINE(google-explicit-constructor)
  Index(int64_t constant = 0)
      : constant(constant), overflowed(constant > kMaxIndex || constant < -kMaxIndex) {}
  static Index Of(Expr atom);

  bool is_constant() const { return addends.empty() && !overflowed; }
  int64_t FactorOf(Expr atom) const;

  // By the id of the atom, and with no factor of zero.
  absl::InlinedVector<Addend, 3> addends;
  int64_t constant;
  // Its value is lost. The table gives up if it is used.
  bool overflowed;
};

Index operator+(const Index& a, const Index& b);
Index operator*(const Index& a, int64_t factor);
inline Index operator-(const Index& a, const Index& b) { return a + b * -1; }

// Of an integer polynomial, `bits`. Of a real one, `value`, which constant folding in the module's
// own types may have moved by `error`.
struct Coefficient {
  uint64_t bits = 1;
  double value = 1;
  double error = 0;
};

struct Monomial {
  struct Factor {
    Expr base;
    int64_t exponent = 1;
    bool operator==(const Factor&) const = default;
  };

  Coefficient coefficient;
  // By the id of the base.
  absl::InlinedVector<Factor, 2> factors;
};
// In the order of their factors, and with no coefficient of zero.
using Polynomial = std::vector<Monomial>;

struct Formula {
  enum class Kind : uint8_t {
    // The atoms of an Index, each with a `range`.

    kVariable,
    // floor(index / number).
    kQuotient,
    // max(index, 0).
    kPositivePart,
    // The value of the integer operands[0], clamped to [-kMaxValue, kMaxValue].
    kValueOf,

    // Scalars, each of a `type`.

    kConstant,
    // Of a reducer or comparator. In a reducer, 2n is accumulator n and 2n + 1 its next element.
    kParameter,
    // The element of `array` at the row-major offset `index`.
    kRead,
    // `index`, which is one atom, as a number of this type.
    kFromIndex,
    // The pred `index >= 0`.
    kNonNegative,
    // `opcode` on `operands`. For a compare, `number` is a Relation.
    kOp,
    // Some function of `operands`, known only by its `name`.
    kUninterpreted,
    kPolynomial,
    // Runs `variables` over their ranges. folds.h has its operands.
    kFold,
  };

  bool Is(Opcode wanted) const { return kind == Kind::kOp && opcode == wanted; }
  // For a variable, how many values it takes.
  int64_t size() const { return static_cast<int64_t>(range.high) + 1; }

  Kind kind = Kind::kVariable;
  ElementType type = ElementType::kS64;
  Opcode opcode = Opcode::kOpaque;
  int64_t number = 0;
  std::string name;
  Index index;
  Exprs operands;
  std::optional<Literal> value;
  const Term* array = nullptr;
  Polynomial polynomial;
  Exprs variables;
  // These are closed: their parameters are their own.
  Exprs reducers;
  Range range;

  // The table fills in the rest.

  FormulaTable* table = nullptr;
  int id = 0;
  // The variables and parameters that occur unbound, by id.
  Exprs free;
  // How deeply folds nest in it.
  int height = 0;
  // How deeply anything does.
  int depth = 0;
};

inline bool HasSmallerId(Expr a, Expr b) { return a->id < b->id; }
// Its operands, the atoms of its index and the bases of its polynomial.
Exprs ChildrenOf(const Formula& formula);
bool DependsOnAny(Expr formula, absl::Span<const Expr> variables);

// How far a table goes in looking for a normal form. More is not always better: distributing can
// hide that two products have the same factors.
struct Normalization {
  FloatModel floats = FloatModel::kBits;
  // Multiply out products of sums.
  bool distributes = false;
  // Cut a fold in two if its first terms are a fold that the table already has.
  bool cuts_at_known_folds = false;
  // Write out a fold of at most this many terms.
  int64_t max_unrolled_terms = 1;
};

class FormulaTable {
 public:
  FormulaTable(Normalization normalization, int64_t budget)
      : normalization_(normalization), budget_(budget) {}
  FormulaTable(const FormulaTable&) = delete;
  FormulaTable& operator=(const FormulaTable&) = delete;

  const Normalization& normalization() const { return normalization_; }
  // True for a type whose values count as real numbers. All such formulas have the type f64.
  bool IsReal(ElementType type) const {
    return IsFloat(type) && normalization_.floats == FloatModel::kReals;
  }

  // Takes the formula as it is. Real coefficients that agree within their errors count as equal.
  Expr Intern(Formula formula);

  // A variable in [0, size) that is distinct from all others.
  Expr NewVariable(int64_t size);
  // The variable that a fold of this height binds at this position. A fold is higher than those
  // inside it, so none captures another's, and folds that differ only in names are one formula.
  Expr BoundVariable(int height, int position, int64_t size);

  // After this, formulas mean nothing.
  void GiveUp() { budget_ = 0; }
  bool has_given_up() const { return budget_ == 0; }

  // The folds of one variable that have been made.
  const Exprs& simple_folds() const { return simple_folds_; }
  // For IndexOf.
  absl::flat_hash_map<Expr, Index>& known_indices() { return known_indices_; }

 private:
  const Normalization normalization_;
  // Calls of Intern that are left.
  int64_t budget_;
  int64_t variable_count_ = 0;
  std::deque<Formula> formulas_;
  // By all but the real coefficients.
  absl::flat_hash_map<std::string, absl::InlinedVector<Formula*, 1>> interned_;
  Exprs simple_folds_;
  absl::flat_hash_map<Expr, Index> known_indices_;
};

}  // namespace hlov::formulas
