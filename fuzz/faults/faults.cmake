# The planted faults. Each replaces one expression, in a copy of one source file that only the
# program hlov_faults is built from.
#
#   plant(name culprits text-just-before expression faulty-expression)
#
# The text and the expression together must occur once in the file, apart from white space.
# `culprits` is a regular expression for the steps that may rightly be blamed.

in_file(passes/copies/value_graph.cc)
plant(donation-ignored copy-insertion "" "module.donations()" "std::vector<Donation>()")
in_file(passes/copies/coalescing.cc)
plant(constant-updated-in-place copy-insertion "&&" "!facts.is_constant" true)
plant(parameter-updated-in-place copy-insertion "value.is_writable =" "!facts.is_live_in" true)
plant(result-updated-in-place copy-insertion "if (" "value.facts.is_live_out" false)
plant(elision-not-pinned-to-order copy-insertion "" "RequireOrder(read.reader, writer)" "void()")
plant(listed-order-taken-as-edges copy-insertion "" "before == after || order_.Precedes(before, after)"
  "before <= after || order_.Precedes(before, after)")
in_file(passes/copies/place_updates.cc)
plant(in-place-operand-used-twice copy-insertion ""
  "!CanWriteOver(op, write.update->definition.leaf, holders)" false)
plant(one-buffer-for-two-slots copy-insertion "" "holders.size() > 1" false)
in_file(passes/copies/place_results.cc)
plant(elision-makes-op-in-place copy-insertion "" "CanWriteOver(op, written_leaf, holders)" true)
plant(elision-checks-one-reader copy-insertion "" "!state.ReadersAfter(old_value, writer).empty()"
  "!old_value.reads.empty() && state.order().Precedes(writer, old_value.reads[0].reader)")
plant(repeated-results-merged copy-insertion "if (" "result.value->buffer->holds_result" false)
plant(branch-roots-not-copied copy-insertion "" "!first.facts.is_live_in && first.is_writable"
  "!first.facts.definition.instruction || first.facts.definition.instruction->parent != first.facts.definition.instruction->parent->module().entry() || (!first.facts.is_live_in && first.is_writable)")
plant(branch-result-written-too-early copy-insertion "" "CanCoalesce(inner.callee, inner.result, inner.operand)" true)
in_file(passes/copies/fusion_targets.cc)
plant(fusion-reads-own-target copy-insertion "" "CanWriteOver(fusion, update.leaf, {update.target})" true)

set(licm while-loop-invariant-code-motion)
in_file(passes/loops/licm.cc)
plant(every-slot-invariant ${licm} "" "invariant_slots[*slot]" "*slot > 0")
plant(one-invariant-operand-suffices ${licm} "return" "invariant[operand->index]"
  "invariant[op->operand(0)->index]")
plant(effect-hoisted ${licm} "" "Family(op.opcode) != OpFamily::kEffect" true)
plant(effect-in-branch-hoisted ${licm} "if (" "IsSafeToSpeculate(*inner)"
  "op.Is(Opcode::kConditional) && inner->Is(Opcode::kRng) ? true : IsSafeToSpeculate(*inner)")
plant(endless-loop-hoisted ${licm} "if (" "op.Is(Opcode::kWhile)" false)
plant(hoisted-slots-reversed ${licm} "" "old_size + i" "old_size + std::ssize(hoisted) - 1 - i")
plant(licm-drops-control-edges ${licm} "" "outside.Tuple(std::move(initial))"
  "(loop.control_predecessors.clear(), outside.Tuple(std::move(initial)))")
plant(users-see-the-wide-state ${licm} "" "!user->Is(Opcode::kGetTupleElement)" false)
in_file(passes/rewrite.cc)
plant(hoisted-operands-reversed "${licm}|copy-insertion" "else { clones[op->index] ="
  "CloneInto(builder, *op, ClonesOf(op->operands, clones))"
  "CloneInto(builder, *op, ClonesOf(op->operand_count() == 2 && IsElementwise(op->opcode) ? InstructionList{op->operand(1), op->operand(0)} : op->operands, clones))")

in_file(passes/catalog.cc)
plant(shared-body-widened-twice ${licm} "HoistLoopInvariants, {.needs =" kNeedsFlat "Invariants{}")

in_file(passes/layout/layout_requirements.cc)
plant(bitcast-operand-unconstrained layout-assignment "if (op.Is(Opcode::kBitcast)) return" "AsWritten(op)"
  "RequiredLayouts{{}, op.shape}")
plant(custom-call-layout-unconstrained layout-assignment "" "op.Is(Opcode::kCustomCall)" false)
in_file(passes/layout/apply_layouts.cc)
plant(relayout-by-bitcast layout-assignment "" "SameElementOrder(from, to)" true)
plant(one-copy-for-two-layouts layout-assignment "" "copies_[{source, layout}]" "copies_[{source, {}}]")
plant(nested-loop-state-wrong-index layout-assignment "" "&result.leaf(operand.leaf).minor_to_major()"
  "&result.leaf(result.first_leaf(result.PathToLeaf(operand.leaf)[0])).minor_to_major()")
in_file(passes/layout/layout_rules.cc)
plant(transpose-always-a-bitcast layout-assignment "" "SameElementOrder(op.shape.WithLayout(*as_bitcast), op.shape)" true)
plant(transpose-layout-not-inverted layout-assignment "" "OrderInResult(*map->coordinates(), operand_layout)"
  "(op.Is(Opcode::kTranspose) ? OrderInOperand : OrderInResult)(*map->coordinates(), operand_layout)")

set(sharing "copy-insertion|buffer-assignment")
in_file(core/kernel/index_map.cc)
plant(reshape-ignores-gaps "layout-assignment|${sharing}" "" "from_strides[next] != run_stride * run_length" false)
in_file(core/analysis/access_pattern.cc)
plant(reverse-treated-as-elementwise "${sharing}" "" "IsReadAtResultIndex(op, operand)"
  "op.Is(Opcode::kReverse) || IsReadAtResultIndex(op, operand)")
plant(update-starts-not-compared "${sharing}" "" "read.start->value != written->start->value" false)
in_file(core/analysis/dataflow.cc)
plant(first-branch-decides "${sharing}" "" "absl::c_count(returned, returned[0]) == std::ssize(returned)" true)
in_file(core/analysis/trip_count.cc)
plant(swapped-slots-invariant "${licm}|simplify-while-loops" "" "SlotRead(*root.operand(slot)) == slot"
  "SlotRead(*root.operand(slot)).has_value()")
plant(trip-count-rounds-down "simplify-while-loops|while-loop-trip-count-annotator" ""
  "(distance + step - 1) / step" "distance / step")
in_file(core/analysis/live_ranges.cc)
plant(root-dies-at-its-last-use buffer-assignment "" "KeepUntilNow(computation.root())" "void()")
plant(selector-dies-early buffer-assignment "" "op->Is(Opcode::kConditional)" false)
in_file(core/analysis/aliasing.cc)
plant(update-apart-from-its-target buffer-assignment "" "merge({op, update.leaf}, update.target.In(*op))" "void()")

in_file(core/memory/buffer_assignment.cc)
plant(colocated-sizes-differ buffer-assignment "" "buffers_[candidate].size() == result.size()" true)
plant(any-op-reuses-its-operand buffer-assignment "" "CanWriteOver(op, leaf, holders)" true)
plant(shared-range-starts-late buffer-assignment "" "std::min(buffer.range.first, range.first)" "range.first")
plant(parameter-reused buffer-assignment "== time &&" "buffer.is_temporary()" true)
in_file(core/memory/arena.cc)
plant(gap-too-small buffer-assignment "" "Gap{.size = size}" "Gap{.size = size / 2}")

in_file(passes/loops/loop_simplifier.cc)
plant(constant-sunk-into-shared-body simplify-while-loops "" "FlattenCallGraph(module)" false)
in_file(passes/simplify/conditional_simplifier.cc)
plant(wild-selector-takes-first-branch simplify-conditional "" "branch_count - 1" 0)
in_file(passes/simplify/algebraic_rules.cc)
plant(positive-zero-is-an-identity algsimp "" "identity.value" "identity.value + 0.0")
plant(transposes-composed-backward algsimp "" "Pick(inner[attr::kDimensions], op[attr::kDimensions])"
  "op.shape.dimensions() == Pick(inner.operand_shape(0).dimensions(), Pick(op[attr::kDimensions], inner[attr::kDimensions])) ? Pick(op[attr::kDimensions], inner[attr::kDimensions]) : Pick(inner[attr::kDimensions], op[attr::kDimensions])")
plant(dot-swaps-free-dimensions algsimp "" "!absl::c_is_sorted(Pick(permutation, side.free))"
  "!absl::c_is_sorted(Pick(permutation, side.free)) && (side.free.size() != 2 || transpose.shape.dimension(side.free[0]) != transpose.shape.dimension(side.free[1]))")
in_file(core/analysis/value_numbering.cc)
plant(reducers-not-compared "cse|cpu-backend" "" "NumberOf(*callee)" "op.Is(Opcode::kReduce) ? 0 : NumberOf(*callee)")

in_file(core/codegen/movement.cc)
plant(unsigned-start-sign-extended cpu-backend "" "indices.shape().type()"
  "indices.shape().type() == ElementType::kU8 ? ElementType::kS8 : indices.shape().type()")
plant(scatter-clamps-its-window cpu-backend "" "is_gather ? nullptr : &inside" nullptr)
in_file(core/codegen/fold_loops.cc)
plant(reduction-tail-unmasked cpu-backend "" "nest.scopes().mask()" nullptr)
in_file(core/codegen/products.cc)
plant(window-reversal-ignored cpu-backend "" "window[d].reversed != 0" false)
in_file(core/cpu/program.cc)
plant(last-piece-left-out cpu-backend "b_.getInt64(positions.size())," "b_.getInt64(plan.pieces)"
  "b_.getInt64(std::max<int64_t>(plan.pieces - 1, 1))")
in_file(core/codegen/arithmetic/f32_approximations.cc)
plant(fast-exp-is-off cpu-backend "{1, 1," "1.0 / 2" "2.0 / 3")
in_file(core/cpu/product_kernel.cc)
plant(gemm-reads-first-batch cpu-backend "" "batch_[d.dimension] * d.strides[operand]" "Affine()")
plant(gemm-ignores-transposition cpu-backend "" "k * stride + row" "row * stride + k")
plant(depth-blocks-overwrite cpu-backend "" "b_.CreateIsNotNull(ValueOf(in_group))" "b_.getFalse()")
plant(depth-groups-overwrite cpu-backend "" "b_.CreateIsNull(ValueOf(group))" "b_.getTrue()")
in_file(core/analysis/stages.cc)
plant(stage-reads-other-tiles cpu-backend "" "!is_unchanged" false)
plant(stage-overwrites-for-later-reader "copy-insertion|buffer-assignment" "" "stage->index > writer.index" false)

# Faults in the prover, which `--target prover` is to find.
in_file(proofs/values/formulas/binder.cc)
plant(prover-merges-any-variables prover "" "use->index.FactorOf(major) != Int128{use->index.FactorOf(minor)} * minor->size()"
  "use->index.FactorOf(minor) == 0")
plant(prover-reorders-float-sums prover "" "order == Order::kIsFree" true)
plant(prover-cut-forgets-its-start prover "Index::Of(narrower) +" begin "int64_t{0}")
in_file(proofs/values/formulas/folds.cc)
plant(prover-drops-any-initial-value prover "" "Apply(*opcode, type, {initial, folded})" folded)
plant(prover-sums-a-constant-once prover "type_," "group.variables[0]->size()" "int64_t{1}")
in_file(proofs/values/formulas/indices.cc)
plant(prover-range-one-short prover "" "range.low >= 0 || range.high < 0" "range.low >= 0 || range.high <= 0")
in_file(proofs/values/formulas/float_laws.cc)
plant(prover-adds-positive-zero prover "kAdd) return" "-0.0" "0.0")
in_file(proofs/values/formulas/real_laws.cc)
plant(prover-root-of-square-keeps-sign prover "return" "Of(kAbs, base)" base)
in_file(proofs/values/formulas/encoder.cc)
plant(prover-ignores-reducers prover "" "a->reducers != b->reducers" false)
in_file(proofs/values/meanings/fold_meanings.cc)
plant(prover-multiplies-padding prover ".guard =" "reads.when" "context.True()")
plant(prover-scatter-ignores-bounds prover ".guard =" "update.when" "context.True()")
in_file(proofs/values/loops/counters.cc)
plant(prover-takes-first-guess-of-trips prover "" "HasTripCount(guess)" true)
in_file(proofs/values/loops/summaries.cc)
plant(prover-loop-skips-windows prover "" "Product(windows) != *change.trip->trip_count" false)
in_file(proofs/values/loops/induction.cc)
plant(prover-skips-first-condition prover "" "!terms_.Equal(first[0], first[1])" false)
