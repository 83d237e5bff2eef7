// The textbook rewrites. rewrite_pairs.h has the notation.
#include "hlov/fuzz/generate/rewrite_pairs.h"

namespace hlov {
namespace {

using enum PairHolds;

// clang-format off
constexpr absl::string_view kArrays = R"(
    ENTRY main {
      x = $T[$A,$B] parameter(0)
      y = $T[$A,$B] parameter(1)
      zero = $T[] constant(0)
      low = $T[] constant($LOW))";
constexpr absl::string_view kProduct = R"(
    ENTRY main {
      x = $T[$A,$B] parameter(0)
      y = $T[$B,$C] parameter(1)
      zero = $T[] constant(0))";
constexpr absl::string_view kImage = R"(
    ENTRY main {
      x = $T[2,$[A+3],$[2*B]] parameter(0)
      y = $T[3,$[2*B],$[2*C]] parameter(1)
      zero = $T[] constant(0))";
constexpr absl::string_view kIndexed = R"(
    ENTRY main {
      x = $T[$[A+2],$B] parameter(0)
      at = s32[$C,1] parameter(1)
      rows = $T[$C,$B] parameter(2)
      origin = s32[] constant(0))";
constexpr absl::string_view kLoop = R"(
    ENTRY main {
      x = $T[$A,$B] parameter(0)
      y = $T[$A,$B] parameter(1)
      n = s8[] parameter(2))";

constexpr RewritePair kPairs[] = {
  {"transpose_of_dot", kAlways, kProduct, R"(
      d = dot(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      ROOT r = transpose(d), dimensions={1,0})",
    R"(
      ROOT r = dot(y, x), lhs_contracting_dims={0}, rhs_contracting_dims={1})"},

  {"dot_as_sum_of_products", kAlways, kProduct, R"(
      ROOT r = dot(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={0})",
    R"(
      a = $T[$A,$B,$C] broadcast(x), dimensions={0,1}
      b = $T[$A,$B,$C] broadcast(y), dimensions={1,2}
      ROOT r = reduce(multiply(a, b), zero), dimensions={1}, to_apply=sum)"},

  {"two_contracting_dimensions", kAlways, R"(
    ENTRY main {
      x = $T[$A,$B,$C] parameter(0)
      y = $T[$C,$B,$A] parameter(1))", R"(
      ROOT r = dot(x, y), lhs_contracting_dims={1,2}, rhs_contracting_dims={1,0})",
    R"(
      t = transpose(y), dimensions={1,0,2}
      ROOT r = dot($T[$A,$[B*C]] reshape(x), $T[$[B*C],$A] reshape(t)),
          lhs_contracting_dims={1}, rhs_contracting_dims={0})"},

  {"dot_of_concatenate", kInRings, kProduct, R"(
      c = concatenate(x, negate(x)), dimensions={1}
      d = concatenate(y, abs(y)), dimensions={0}
      ROOT r = dot(c, d), lhs_contracting_dims={1}, rhs_contracting_dims={0})",
    R"(
      a = dot(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      b = dot(x, abs(y)), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      ROOT r = subtract(a, b))"},

  {"dot_in_two_halves", kInRings, R"(
    ENTRY main {
      x = $T[$A,$[B+C]] parameter(0)
      y = $T[$[B+C],$A] parameter(1))", R"(
      ROOT r = dot(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={0})",
    R"(
      xa = slice(x), slice={[0:$A], [0:$B]}
      xb = slice(x), slice={[0:$A], [$B:$[B+C]]}
      ya = slice(y), slice={[0:$B], [0:$A]}
      yb = slice(y), slice={[$B:$[B+C]], [0:$A]}
      a = dot(xa, ya), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      b = dot(xb, yb), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      ROOT r = add(a, b))"},

  {"reassociated_dots", kInRings, kProduct, R"(
      d = dot(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      ROOT r = dot(d, y), lhs_contracting_dims={1}, rhs_contracting_dims={1})",
    R"(
      d = dot(y, y), lhs_contracting_dims={1}, rhs_contracting_dims={1}
      ROOT r = dot(x, d), lhs_contracting_dims={1}, rhs_contracting_dims={0})"},

  {"dot_of_sum", kInRings, kProduct, R"(
      ROOT r = dot(add(x, abs(x)), y), lhs_contracting_dims={1}, rhs_contracting_dims={0})",
    R"(
      a = dot(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      b = dot(abs(x), y), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      ROOT r = add(a, b))"},

  {"pad_into_convolution", kInRings, kImage, R"(
      p = pad(x, zero), padding=0_0x1_2_1x0_0
      ROOT r = convolution(p, y), window={size=3 stride=2}, dim_labels=b0f_0io->b0f)",
    R"(
      ROOT r = convolution(x, y), window={size=3 stride=2 pad=1_2 lhs_dilate=2},
          dim_labels=b0f_0io->b0f)"},

  {"reverse_into_convolution", kAlways, kImage, R"(
      k = reverse(y), dimensions={0}
      ROOT r = convolution(x, k), window={size=3 pad=2_1 rhs_dilate=2}, dim_labels=b0f_0io->b0f)",
    R"(
      ROOT r = convolution(x, y), window={size=3 pad=2_1 rhs_dilate=2 rhs_reversal=1},
          dim_labels=b0f_0io->b0f)"},

  {"transposes_around_convolution", kAlways, kImage, R"(
      ROOT r = convolution(x, y), window={size=3 pad=1_1}, dim_labels=b0f_0io->b0f)",
    R"(
      a = transpose(x), dimensions={0,2,1}
      b = transpose(y), dimensions={2,1,0}
      c = convolution(a, b), window={size=3 pad=1_1}, dim_labels=bf0_oi0->bf0
      ROOT r = transpose(c), dimensions={0,2,1})"},

  {"feature_groups", kAlways, kImage, R"(
      k = slice(y), slice={[0:3], [0:$B], [0:$[2*C]]}
      ROOT r = convolution(x, k), window={size=3}, dim_labels=b0f_0io->b0f,
          feature_group_count=2)",
    R"(
      xa = slice(x), slice={[0:2], [0:$[A+3]], [0:$B]}
      xb = slice(x), slice={[0:2], [0:$[A+3]], [$B:$[2*B]]}
      ka = slice(y), slice={[0:3], [0:$B], [0:$C]}
      kb = slice(y), slice={[0:3], [0:$B], [$C:$[2*C]]}
      a = convolution(xa, ka), window={size=3}, dim_labels=b0f_0io->b0f
      b = convolution(xb, kb), window={size=3}, dim_labels=b0f_0io->b0f
      ROOT r = concatenate(a, b), dimensions={2})"},

  {"tree_reduction", kInRings, kArrays, R"(
      ROOT r = reduce(x, zero), dimensions={0,1}, to_apply=sum)",
    R"(
      w = reduce-window(x, zero), window={size=2x3 stride=2x3 pad=0_1x1_2}, to_apply=sum
      v = reduce-window(w, zero), window={size=2x1 stride=2x1 pad=1_1x0_0}, to_apply=sum
      ROOT r = reduce(v, zero), dimensions={0,1}, to_apply=sum)"},

  {"sum_of_rearranged", kInRings, kArrays, R"(
      ROOT r = reduce(x, zero), dimensions={0,1}, to_apply=sum)",
    R"(
      t = transpose(x), dimensions={1,0}
      v = reverse($T[$[A*B]] reshape(t)), dimensions={0}
      ROOT r = reduce(v, zero), dimensions={0}, to_apply=sum)"},

  {"sum_of_reshape", kAlways, kArrays, R"(
      ROOT r = reduce(x, zero), dimensions={0,1}, to_apply=sum)",
    R"(
      ROOT r = reduce($T[$[A*B]] reshape(x), zero), dimensions={0}, to_apply=sum)"},

  {"sum_of_broadcast", kInRings, kArrays, R"(
      b = $T[$A,3,$B] broadcast(x), dimensions={0,2}
      ROOT r = reduce(b, zero), dimensions={1,2}, to_apply=sum)",
    R"(
      s = reduce(x, zero), dimensions={1}, to_apply=sum
      ROOT r = add(s, add(s, s)))"},

  {"sum_of_padded", kAlways, kArrays, R"(
      p = pad(x, zero), padding=0_0x2_1
      ROOT r = reduce(p, zero), dimensions={1}, to_apply=sum)",
    R"(
      ROOT r = reduce(x, zero), dimensions={1}, to_apply=sum)"},

  {"maximum_of_concatenate", kAlways, kArrays, R"(
      c = concatenate(x, y), dimensions={1}
      ROOT r = reduce(c, low), dimensions={1}, to_apply=max)",
    R"(
      ROOT r = reduce(maximum(y, x), low), dimensions={1}, to_apply=max)"},

  {"pad_into_window", kAlways, kArrays, R"(
      p = pad(x, low), padding=1_0x1_1_1
      ROOT r = reduce-window(p, low), window={size=2x3 stride=1x2}, to_apply=max)",
    R"(
      ROOT r = reduce-window(x, low),
          window={size=2x3 stride=1x2 pad=1_0x1_1 lhs_dilate=1x2}, to_apply=max)"},

  {"half_of_variadic_reduce", kAlways, R"(
    both {
      a = $T[] parameter(0)
      b = $T[] parameter(1)
      x = $T[] parameter(2)
      y = $T[] parameter(3)
      ROOT r = tuple(maximum(a, x), add(b, y))
    }
    ENTRY main {
      x = $T[$A,$B] parameter(0)
      y = $T[$A,$B] parameter(1)
      zero = $T[] constant(0)
      low = $T[] constant($LOW))", R"(
      v = reduce(x, y, low, zero), dimensions={0}, to_apply=both
      ROOT r = get-tuple-element(v), index=1)",
    R"(
      ROOT r = reduce(y, zero), dimensions={0}, to_apply=sum)"},

  {"sort_of_transpose", kAlways, kArrays, R"(
      ROOT r = sort(x), dimensions={1}, is_stable=true, to_apply=less)",
    R"(
      t = transpose(x), dimensions={1,0}
      s = sort(t), dimensions={0}, is_stable=true, to_apply=less
      ROOT r = transpose(s), dimensions={1,0})"},

  {"unused_sort_operand", kAlways, kArrays, R"(
    by_key {
      a = $T[] parameter(0)
      b = $T[] parameter(1)
      x = $T[] parameter(2)
      y = $T[] parameter(3)
      ROOT r = compare(b, a), direction=GT
    } ---
      s = sort(x, y), dimensions={1}, is_stable=true, to_apply=by_key
      ROOT r = get-tuple-element(s), index=0)",
    R"(
      ROOT r = sort(x), dimensions={1}, is_stable=true, to_apply=less)"},

  {"gather_of_iota", kAlways, kIndexed, R"(
      i = s32[$A,1] iota(), iota_dimension=0
      one = s32[$A,1] broadcast(s32[] constant(1)), dimensions={}
      ROOT r = gather(x, add(i, one)), offset_dims={1}, collapsed_slice_dims={0},
          start_index_map={0}, index_vector_dim=1, slice_sizes={1,$B})",
    R"(
      ROOT r = slice(x), slice={[1:$[A+1]], [0:$B]})"},

  {"gather_of_transpose", kAlways, kIndexed, R"(
      ROOT r = gather(x, at), offset_dims={1}, collapsed_slice_dims={0},
          start_index_map={0}, index_vector_dim=1, slice_sizes={1,$B})",
    R"(
      t = transpose(x), dimensions={1,0}
      inside = clamp(origin, s32[$C] reshape(at), s32[] constant($[A+1]))
      ROOT r = gather(t, inside), offset_dims={1}, collapsed_slice_dims={1},
          start_index_map={1}, index_vector_dim=1, slice_sizes={$B,1})"},

  {"scatter_of_transpose", kAlways, kIndexed, R"(
      ROOT r = scatter(x, at, rows), update_window_dims={1}, inserted_window_dims={0},
          scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=last)",
    R"(
      t = transpose(x), dimensions={1,0}
      s = scatter(t, at, $T[$C,$B,1] reshape(rows)), update_window_dims={1,2},
          inserted_window_dims={}, scatter_dims_to_operand_dims={1}, index_vector_dim=1,
          to_apply=last
      ROOT r = transpose(s), dimensions={1,0})"},

  {"scatter_into_zeros", kInRings, kIndexed, R"(
      ROOT r = scatter(x, at, rows), update_window_dims={1}, inserted_window_dims={0},
          scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum)",
    R"(
      zeros = $T[$[A+2],$B] broadcast($T[] constant(0)), dimensions={}
      s = scatter(zeros, at, rows), update_window_dims={1}, inserted_window_dims={0},
          scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum
      ROOT r = add(x, s))"},

  {"nested_dynamic_slices", kAlways, R"(
    ENTRY main {
      x = $T[$[A+4]] parameter(0)
      i = s32[] parameter(1)
      j = s32[] parameter(2)
      origin = s32[] constant(0))", R"(
      s = dynamic-slice(x, i), dynamic_slice_sizes={4}
      ROOT r = dynamic-slice(s, j), dynamic_slice_sizes={2})",
    R"(
      start = add(clamp(origin, i, s32[] constant($A)), clamp(origin, j, s32[] constant(2)))
      ROOT r = dynamic-slice(x, start), dynamic_slice_sizes={2})"},

  {"iota_of_rows", kForIntegers, kArrays, R"(
      i = s32[$A,$B] iota(), iota_dimension=0
      ROOT r = add(x, $T[$A,$B] convert(i)))",
    R"(
      flat = s32[$[A*B]] iota(), iota_dimension=0
      width = s32[$[A*B]] broadcast(s32[] constant($B)), dimensions={}
      i = s32[$A,$B] reshape(divide(flat, width))
      ROOT r = add(x, $T[$A,$B] convert(i)))"},

  {"gather_as_loop", kAlways, kIndexed, R"(
      ROOT r = gather(x, at), offset_dims={1}, collapsed_slice_dims={0},
          start_index_map={0}, index_vector_dim=1, slice_sizes={1,$B})",
    R"(
    test {
      s = (s32[], $T[$[A+2],$B], s32[$C,1], $T[$C,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      ROOT r = compare(i, s32[] constant($C)), direction=LT
    }
    body {
      s = (s32[], $T[$[A+2],$B], s32[$C,1], $T[$C,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      x = get-tuple-element(s), index=1
      at = get-tuple-element(s), index=2
      rows = get-tuple-element(s), index=3
      origin = s32[] constant(0)
      entry = dynamic-slice(at, i, origin), dynamic_slice_sizes={1,1}
      j = s32[] reshape(entry)
      row = dynamic-slice(x, j, origin), dynamic_slice_sizes={1,$B}
      ROOT r = tuple(add(i, s32[] constant(1)), x, at,
          dynamic-update-slice(rows, row, i, origin))
    } ---
      w = while(tuple(origin, x, at, rows)), condition=test, body=body
      ROOT r = get-tuple-element(w), index=3)"},

  {"scatter_as_loop", kAlways, kIndexed, R"(
      ROOT r = scatter(x, at, rows), update_window_dims={1}, inserted_window_dims={0},
          scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=max)",
    R"(
    test {
      s = (s32[], $T[$[A+2],$B], s32[$C,1], $T[$C,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      ROOT r = compare(i, s32[] constant($C)), direction=LT
    }
    body {
      s = (s32[], $T[$[A+2],$B], s32[$C,1], $T[$C,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      x = get-tuple-element(s), index=1
      at = get-tuple-element(s), index=2
      rows = get-tuple-element(s), index=3
      origin = s32[] constant(0)
      entry = dynamic-slice(at, i, origin), dynamic_slice_sizes={1,1}
      j = s32[] reshape(entry)
      above = compare(j, origin), direction=GE
      below = compare(j, s32[] constant($[A+2])), direction=LT
      inside = pred[1,$B] broadcast(and(above, below)), dimensions={}
      a = dynamic-slice(x, j, origin), dynamic_slice_sizes={1,$B}
      b = dynamic-slice(rows, i, origin), dynamic_slice_sizes={1,$B}
      row = select(inside, maximum(a, b), a)
      ROOT r = tuple(add(i, s32[] constant(1)),
          dynamic-update-slice(x, row, j, origin), at, rows)
    } ---
      w = while(tuple(origin, x, at, rows)), condition=test, body=body
      ROOT r = get-tuple-element(w), index=1)"},

  {"count_down", kAlways, kLoop, R"(
    test {
      s = (s32[], $T[$A,$B], $T[$A,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      ROOT r = compare(i, s32[] constant($[C+2])), direction=LT
    }
    body {
      s = (s32[], $T[$A,$B], $T[$A,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      x = get-tuple-element(s), index=1
      y = get-tuple-element(s), index=2
      z_i = $T[] convert(i)
      z_wide = $T[$A,$B] broadcast(z_i), dimensions={}
      z = subtract(multiply(x, y), z_wide)
      ROOT r = tuple(add(i, s32[] constant(1)), z, y)
    } ---
      w = while(tuple(s32[] constant(0), x, y)), condition=test, body=body
      ROOT r = get-tuple-element(w), index=1)",
    R"(
    test {
      s = (s32[], $T[$A,$B], $T[$A,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      ROOT r = compare(i, s32[] constant(0)), direction=GT
    }
    body {
      s = (s32[], $T[$A,$B], $T[$A,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      x = get-tuple-element(s), index=1
      y = get-tuple-element(s), index=2
      j = subtract(s32[] constant($[C+2]), i)
      z_i = $T[] convert(j)
      z_wide = $T[$A,$B] broadcast(z_i), dimensions={}
      z = subtract(multiply(x, y), z_wide)
      ROOT r = tuple(subtract(i, s32[] constant(1)), z, y)
    } ---
      w = while(tuple(s32[] constant($[C+2]), x, y)), condition=test, body=body
      ROOT r = get-tuple-element(w), index=1)"},

  {"count_down_from_unknown", kAlways, kLoop, R"(
    test {
      s = (s8[], $T[$A,$B], $T[$A,$B], s8[]) parameter(0)
      i = get-tuple-element(s), index=0
      n = get-tuple-element(s), index=3
      ROOT r = compare(i, n), direction=LT
    }
    body {
      s = (s8[], $T[$A,$B], $T[$A,$B], s8[]) parameter(0)
      i = get-tuple-element(s), index=0
      x = get-tuple-element(s), index=1
      y = get-tuple-element(s), index=2
      n = get-tuple-element(s), index=3
      ROOT r = tuple(add(i, s8[] constant(1)), subtract(y, x), y, n)
    } ---
      w = while(tuple(s8[] constant(0), x, y, n)), condition=test, body=body
      ROOT r = get-tuple-element(w), index=1)",
    R"(
    test {
      s = (s8[], $T[$A,$B], $T[$A,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      ROOT r = compare(i, s8[] constant(0)), direction=GT
    }
    body {
      s = (s8[], $T[$A,$B], $T[$A,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      x = get-tuple-element(s), index=1
      y = get-tuple-element(s), index=2
      ROOT r = tuple(subtract(i, s8[] constant(1)), subtract(y, x), y)
    } ---
      w = while(tuple(n, x, y)), condition=test, body=body
      ROOT r = get-tuple-element(w), index=1)"},

  {"strength_reduction", kAlways, kLoop, R"(
    test {
      s = (s32[], $T[$A,$B], $T[$A,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      ROOT r = compare(i, s32[] constant($[C+2])), direction=LT
    }
    body {
      s = (s32[], $T[$A,$B], $T[$A,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      x = get-tuple-element(s), index=1
      y = get-tuple-element(s), index=2
      j = multiply(i, s32[] constant(3))
      z_i = $T[] convert(j)
      z_wide = $T[$A,$B] broadcast(z_i), dimensions={}
      z = subtract(multiply(x, y), z_wide)
      ROOT r = tuple(add(i, s32[] constant(1)), z, y)
    } ---
      w = while(tuple(s32[] constant(0), x, y)), condition=test, body=body
      ROOT r = get-tuple-element(w), index=1)",
    R"(
    test {
      s = (s32[], $T[$A,$B], $T[$A,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      ROOT r = compare(i, s32[] constant($[3*C+6])), direction=NE
    }
    body {
      s = (s32[], $T[$A,$B], $T[$A,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      x = get-tuple-element(s), index=1
      y = get-tuple-element(s), index=2
      z_i = $T[] convert(i)
      z_wide = $T[$A,$B] broadcast(z_i), dimensions={}
      z = subtract(multiply(x, y), z_wide)
      ROOT r = tuple(add(i, s32[] constant(3)), z, y)
    } ---
      w = while(tuple(s32[] constant(0), x, y)), condition=test, body=body
      ROOT r = get-tuple-element(w), index=1)"},

  {"flat_state", kAlways, kLoop, R"(
    test {
      s = (s32[], $T[$A,$B], $T[$A,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      ROOT r = compare(i, s32[] constant($[C+2])), direction=LT
    }
    body {
      s = (s32[], $T[$A,$B], $T[$A,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      x = get-tuple-element(s), index=1
      y = get-tuple-element(s), index=2
      z_i = $T[] convert(i)
      z_wide = $T[$A,$B] broadcast(z_i), dimensions={}
      z = subtract(multiply(x, y), z_wide)
      ROOT r = tuple(add(i, s32[] constant(1)), z, y)
    } ---
      w = while(tuple(s32[] constant(0), x, y)), condition=test, body=body
      ROOT r = get-tuple-element(w), index=1)",
    R"(
    test {
      s = (s32[], $T[$[A*B]], $T[$[A*B]]) parameter(0)
      i = get-tuple-element(s), index=0
      ROOT r = compare(i, s32[] constant($[C+2])), direction=LT
    }
    body {
      s = (s32[], $T[$[A*B]], $T[$[A*B]]) parameter(0)
      i = get-tuple-element(s), index=0
      x = get-tuple-element(s), index=1
      y = get-tuple-element(s), index=2
      z_i = $T[] convert(i)
      z_wide = $T[$[A*B]] broadcast(z_i), dimensions={}
      z = subtract(multiply(x, y), z_wide)
      ROOT r = tuple(add(i, s32[] constant(1)), z, y)
    } ---
      w = while(tuple(s32[] constant(0), $T[$[A*B]] reshape(x),
          $T[$[A*B]] reshape(y))), condition=test, body=body
      flat = get-tuple-element(w), index=1
      ROOT r = $T[$A,$B] reshape(flat))"},

  {"peeled_trip", kAlways, kLoop, R"(
    test {
      s = (s32[], $T[$A,$B], $T[$A,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      ROOT r = compare(i, s32[] constant($[C+2])), direction=LT
    }
    body {
      s = (s32[], $T[$A,$B], $T[$A,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      x = get-tuple-element(s), index=1
      y = get-tuple-element(s), index=2
      z_i = $T[] convert(i)
      z_wide = $T[$A,$B] broadcast(z_i), dimensions={}
      z = subtract(multiply(x, y), z_wide)
      ROOT r = tuple(add(i, s32[] constant(1)), z, y)
    } ---
      w = while(tuple(s32[] constant(0), x, y)), condition=test, body=body
      ROOT r = get-tuple-element(w), index=1)",
    R"(
    test {
      s = (s32[], $T[$A,$B], $T[$A,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      ROOT r = compare(i, s32[] constant($[C+2])), direction=LT
    }
    body {
      s = (s32[], $T[$A,$B], $T[$A,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      x = get-tuple-element(s), index=1
      y = get-tuple-element(s), index=2
      z_i = $T[] convert(i)
      z_wide = $T[$A,$B] broadcast(z_i), dimensions={}
      z = subtract(multiply(x, y), z_wide)
      ROOT r = tuple(add(i, s32[] constant(1)), z, y)
    } ---
      z_i = $T[] convert(s32[] constant(0))
      z_wide = $T[$A,$B] broadcast(z_i), dimensions={}
      z = subtract(multiply(x, y), z_wide)
      w = while(tuple(s32[] constant(1), z, y)), condition=test, body=body
      ROOT r = get-tuple-element(w), index=1)"},

  {"doubled_body_and_last_trip", kAlways, kLoop, R"(
    test {
      s = (s32[], $T[$A,$B], $T[$A,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      ROOT r = compare(i, s32[] constant($[2*C+3])), direction=LT
    }
    body {
      s = (s32[], $T[$A,$B], $T[$A,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      x = get-tuple-element(s), index=1
      y = get-tuple-element(s), index=2
      z_i = $T[] convert(i)
      z_wide = $T[$A,$B] broadcast(z_i), dimensions={}
      z = subtract(multiply(x, y), z_wide)
      ROOT r = tuple(add(i, s32[] constant(1)), z, y)
    } ---
      w = while(tuple(s32[] constant(0), x, y)), condition=test, body=body
      ROOT r = get-tuple-element(w), index=1)",
    R"(
    test {
      s = (s32[], $T[$A,$B], $T[$A,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      ROOT r = compare(i, s32[] constant($[2*C+2])), direction=LT
    }
    body {
      s = (s32[], $T[$A,$B], $T[$A,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      x = get-tuple-element(s), index=1
      y = get-tuple-element(s), index=2
      z_i = $T[] convert(i)
      z_wide = $T[$A,$B] broadcast(z_i), dimensions={}
      z = subtract(multiply(x, y), z_wide)
      j = add(i, s32[] constant(1))
      v_i = $T[] convert(j)
      v_wide = $T[$A,$B] broadcast(v_i), dimensions={}
      v = subtract(multiply(z, y), v_wide)
      ROOT r = tuple(add(i, s32[] constant(2)), v, y)
    } ---
      w = while(tuple(s32[] constant(0), x, y)), condition=test, body=body
      before_last = get-tuple-element(w), index=1
      z_i = $T[] convert(s32[] constant($[2*C+2]))
      z_wide = $T[$A,$B] broadcast(z_i), dimensions={}
      z = subtract(multiply(before_last, y), z_wide)
      ROOT r = copy(z))"},

  {"final_counter", kAlways, kLoop, R"(
    test {
      s = (s32[], $T[$A,$B], $T[$A,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      ROOT r = compare(i, s32[] constant($[2*C+1])), direction=LE
    }
    body {
      s = (s32[], $T[$A,$B], $T[$A,$B]) parameter(0)
      i = get-tuple-element(s), index=0
      x = get-tuple-element(s), index=1
      y = get-tuple-element(s), index=2
      z_i = $T[] convert(i)
      z_wide = $T[$A,$B] broadcast(z_i), dimensions={}
      z = subtract(multiply(x, y), z_wide)
      ROOT r = tuple(add(i, s32[] constant(2)), z, y)
    } ---
      w = while(tuple(s32[] constant(0), x, y)), condition=test, body=body
      ROOT r = get-tuple-element(w), index=0)",
    R"(
      ROOT r = s32[] constant($[2*C+2]))"},

  {"signs", kForFloats, kArrays, R"(
      four = $T[$A,$B] broadcast($T[] constant(4)), dimensions={}
      ROOT r = subtract(divide(negate(x), four), multiply(abs(negate(y)), negate(x))))",
    R"(
      quarter = $T[$A,$B] broadcast($T[] constant(-0.25)), dimensions={}
      ROOT r = add(multiply(x, abs(y)), multiply(x, quarter)))"},

  {"nested_quotients", kForReals, kArrays, R"(
      three = $T[$A,$B] broadcast($T[] constant(3)), dimensions={}
      ROOT r = divide(divide(x, three), add(sqrt(abs(y)), three)))",
    R"(
      three = $T[$A,$B] broadcast($T[] constant(3)), dimensions={}
      ROOT r = divide(x, multiply(three, add(sqrt(abs(y)), three))))"},

  {"exponentials", kForReals, kArrays, R"(
      ROOT r = multiply(divide(exponential(x), exponential(y)), logistic(x)))",
    R"(
      one = $T[$A,$B] broadcast($T[] constant(1)), dimensions={}
      ROOT r = divide(exponential(subtract(x, y)), add(one, exponential(negate(x)))))"},

  {"roots_and_powers", kForReals, kArrays, R"(
      two = $T[$A,$B] broadcast($T[] constant(2)), dimensions={}
      ROOT r = divide(sqrt(power(x, two)), sqrt(exponential(y))))",
    R"(
      ROOT r = multiply(abs(x), rsqrt(exponential(y))))"},

  {"difference_of_squares", kInRings, kArrays, R"(
      ROOT r = multiply(add(x, y), subtract(x, y)))",
    R"(
      ROOT r = subtract(multiply(x, x), multiply(y, y)))"},
};
// clang-format on

}  // namespace

absl::Span<const RewritePair> RewritePairs() { return kPairs; }

}  // namespace hlov
