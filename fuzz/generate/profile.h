#pragma once

#include "hlov/core/ir/devices.h"
#include "hlov/fuzz/generate/generator.h"

namespace hlov::generator {

// What one module is made of. Drawing this anew for each module (swarm testing) gives modules that
// stress a few things hard, where one fixed mix would give all of them a little of everything.
struct Profile {
  bool has_large_arrays() const;

  // See GeneratorOptions.
  bool portable = false;
  // Those that run the generated computations. Several have no effects but their collectives.
  DeviceCounts devices;
  bool has_effects = false;
  // Effects that nothing orders, in the invariant parts of loops. Others would put edges on them.
  bool has_hidden_effects = false;
  bool has_async_pairs = false;
  bool has_control_edges = false;
  // Floats hold small whole numbers and meet no op that rounds, so fast code must be exact too.
  bool whole_numbers = false;

  std::vector<ElementType> types;
  IntList dimension_sizes;
  // A few shapes that keep coming back, so that values can fill each other's places.
  std::vector<IntList> shapes;
  // In any of those shapes.
  int64_t max_elements = 0;
  // One array in this many gets a random layout in place of row-major.
  int64_t odd_layout_one_in = 1;
  int64_t fragment_one_in = 1;

  // By position in kArrayOpKinds of array_ops.cc, and in kControlOpKinds of control_ops.cc.
  IntList array_weights;
  IntList control_weights;
};

Profile DrawProfile(Random& random, const GeneratorOptions& options);

// Draws a position with a chance in proportion to its weight.
int64_t ChooseWeighted(Random& random, IntSpan weights);

}  // namespace hlov::generator
