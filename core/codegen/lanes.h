// LLVM values that are either a scalar or a vector with one entry for each lane, and lane masks.
//
// A value that is the same in all lanes stays a scalar until it meets a vector. A null condition
// or mask stands for true, so that the common case emits no code.
#pragma once

#include <cstdint>

namespace llvm {
class IRBuilderBase;
class Type;
class Value;
}  // namespace llvm

namespace hlov::codegen {

bool IsVector(const llvm::Value* value);
// One for a scalar.
int LaneCount(const llvm::Value* value);

// `scalar` for each lane of `like`.
llvm::Type* TypeLike(const llvm::Value* like, llvm::Type* scalar);
// A constant of the type of `like`. A negative number is given in two's complement.
llvm::Value* IntLike(const llvm::Value* like, uint64_t number);

// Splats a scalar if `like` is a vector.
llvm::Value* SplatLike(llvm::IRBuilderBase& builder, llvm::Value* value, const llvm::Value* like);

// The conjunction of two conditions, each of which may be null, a scalar or a vector.
llvm::Value* And(llvm::IRBuilderBase& builder, llvm::Value* a, llvm::Value* b);

// The constant vector 0, 1, ..., lanes - 1.
llvm::Value* LaneNumbers(llvm::Type* integer, int lanes);
// The mask of the first `count` lanes. `count` is an i64 that is at most `lanes`.
llvm::Value* FirstLanesMask(llvm::IRBuilderBase& builder, llvm::Value* count, int lanes);

}  // namespace hlov::codegen
