// The facts about a module that passes need, establish and keep, and that checkers then check.
#pragma once

#include <cstdint>
#include <initializer_list>

namespace hlov {

enum class Invariant : uint8_t {
  // Control edges chain the effects of each computation in their listed order.
  kEffectsSequenced,
  // Each callee of a loop, branch, call or fusion has no other caller.
  kFlat,
  // The calls that could be inlined are.
  kInlined,
  // The ops that no back end runs have been rewritten in others.
  kExpanded,
  // The layouts of neighbours agree, as VerifyLayouts checks.
  kLaidOut,
  // No update in place destroys a value that is still to be read. docs/passes.md has the contract.
  kSafeInPlace,
  // The listed order is the order of execution.
  kScheduled,
};

// A set of invariants.
class Invariants {
 public:
  constexpr Invariants() = default;
  constexpr Invariants(std::initializer_list<Invariant> members) {
    for (const Invariant member : members) bits_ |= Bit(member);
  }
  static constexpr Invariants AllBut(Invariants excluded) { return Invariants(~excluded.bits_); }

  constexpr bool Has(Invariant member) const { return (bits_ & Bit(member)) != 0; }
  constexpr bool HasAll(Invariants others) const { return (others.bits_ & ~bits_) == 0; }
  constexpr Invariants operator|(Invariants other) const { return Invariants(bits_ | other.bits_); }
  constexpr Invariants operator&(Invariants other) const { return Invariants(bits_ & other.bits_); }
  bool operator==(const Invariants&) const = default;

 private:
  constexpr explicit Invariants(uint32_t bits) : bits_(bits) {}
  static constexpr uint32_t Bit(Invariant member) {
    return uint32_t{1} << static_cast<int>(member);
  }

  uint32_t bits_ = 0;
};

}  // namespace hlov
