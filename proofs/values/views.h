// The prover works on modules of plain ops for one device. These stand in for any other.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// False if the module needs one of the views below.
bool IsPlainForOneDevice(const Module& module);

// Without back-end constructs and async pairs, as oracles/meaning/plain_form.h defines them.
Module PlainView(const Module& module);

// One device's part of a plain view, in which each collective is an unknown effect, named after all
// that decides its meaning. If the two of a step are equivalent, then so is the step: each device
// brings the same operands to the same meetings, and does the same with what it gets there.
Module LocalView(Module plain);

// True if the two local views have the same collectives, without which they are not equivalent.
bool HaveSameCollectives(const Module& before, const Module& after);

// Later steps rely on the shardings of a partitioned module's parameters, so a step may only keep
// or drop them. Describes one for which it does neither.
std::optional<std::string> FindNewPromise(const Module& before, const Module& after);

// True for the step from a global module to the one that each device runs.
bool IsPartitioning(const Module& before, const Module& after);

// Both plain views of a step as modules for one device that does the work of all, with one
// signature. They take the arguments of `before`. Once a module is partitioned, each device's
// results are outputs of their own.
struct UnrolledStep {
  Module before;
  Module after;
  // Set if a module allows other runs than the one that was unrolled, and says why.
  std::optional<std::string> doubt;
};
absl::StatusOr<UnrolledStep> UnrollStep(const Module& before, const Module& after);

// A partitioned module may rely on devices having the same tile where its shardings say so, and the
// unrolled one reads only the first of those rows. This copies that row to the others.
Leaves WithEqualReplicas(const Module& partitioned, Leaves rows);

// The rows that the devices get of a global module's arguments, and must give of its results.
absl::StatusOr<Leaves> ShardArguments(const Module& global, const Leaves& arguments);
absl::StatusOr<Leaves> ShardResults(const Module& global, const Leaves& results);

}  // namespace hlov
