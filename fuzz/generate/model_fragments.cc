// Layers of real models, much as JAX emits them. rewrite_pairs.h has the notation.
#include "hlov/fuzz/generate/rewrite_pairs.h"

namespace hlov {
namespace {

// clang-format off
constexpr absl::string_view kSoftmax = R"(
    ENTRY main {
      x = $T[$A,$[B*C]] parameter(0)
      top = reduce(x, $T[] constant($LOW)), dimensions={1}, to_apply=max
      tops = $T[$A,$[B*C]] broadcast(top), dimensions={0}
      e = exponential(subtract(x, tops))
      total = reduce(e, $T[] constant(0)), dimensions={1}, to_apply=sum
      totals = $T[$A,$[B*C]] broadcast(total), dimensions={0}
      ROOT r = divide(e, totals))";

constexpr absl::string_view kLayerNorm = R"(
    ENTRY main {
      x = $T[$A,$[B*C]] parameter(0)
      zero = $T[] constant(0)
      count = $T[$A] broadcast($T[] constant($[B*C])), dimensions={}
      total = reduce(x, zero), dimensions={1}, to_apply=sum
      means = $T[$A,$[B*C]] broadcast(divide(total, count)), dimensions={0}
      centred = subtract(x, means)
      squares = reduce(multiply(centred, centred), zero), dimensions={1}, to_apply=sum
      small = $T[$A] broadcast($T[] constant(0.001)), dimensions={}
      scales = $T[$A,$[B*C]] broadcast(rsqrt(add(divide(squares, count), small))), dimensions={0}
      ROOT r = multiply(centred, scales))";

constexpr absl::string_view kAttention = R"(
    ENTRY main {
      q = $T[$A,$B,$C] parameter(0)
      k = $T[$A,$B,$C] parameter(1)
      scores = dot(q, k), lhs_batch_dims={0}, rhs_batch_dims={0},
          lhs_contracting_dims={2}, rhs_contracting_dims={2}
      row = s32[$A,$B,$B] iota(), iota_dimension=1
      column = s32[$A,$B,$B] iota(), iota_dimension=2
      seen = compare(row, column), direction=GE
      masked = $T[$A,$B,$B] broadcast($T[] constant($LOW)), dimensions={}
      causal = select(seen, scores, masked)
      top = reduce(causal, $T[] constant($LOW)), dimensions={2}, to_apply=max
      tops = $T[$A,$B,$B] broadcast(top), dimensions={0,1}
      weights = exponential(subtract(causal, tops))
      ROOT r = dot(weights, k), lhs_batch_dims={0}, rhs_batch_dims={0},
          lhs_contracting_dims={2}, rhs_contracting_dims={1})";

constexpr absl::string_view kResidualLayer = R"(
    ENTRY main {
      x = $T[$[A*C],$B] parameter(0)
      w = $T[$B,$C] parameter(1)
      bias = $T[$[A*C],$C] broadcast($T[$C] parameter(2)), dimensions={1}
      up = dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      h = add(up, bias)
      down = dot(multiply(h, logistic(h)), w), lhs_contracting_dims={1}, rhs_contracting_dims={1}
      ROOT r = add(x, down))";

constexpr absl::string_view kConvolutionAndPool = R"(
    ENTRY main {
      x = $T[2,$[A+1],$[B+1],$C] parameter(0)
      w = $T[3,2,$C,$A] parameter(1)
      c = convolution(x, w), window={size=3x2 pad=1_1x0_1}, dim_labels=b01f_01io->b01f
      ROOT r = reduce-window(tanh(c), $T[] constant($LOW)), window={size=1x2x2x1 stride=1x2x2x1},
          to_apply=max)";

constexpr absl::string_view kGradientOfStridedConvolution = R"(
    ENTRY main {
      x = $T[2,$A,$B] parameter(0)
      w = $T[3,$C,$B] parameter(1)
      flipped = reverse(w), dimensions={0}
      ROOT r = convolution(x, flipped), window={size=3 pad=2_1 lhs_dilate=2},
          dim_labels=b0f_0oi->b0f)";

constexpr absl::string_view kCrossEntropy = R"(
    ENTRY main {
      x = $T[$A,$[B+C]] parameter(0)
      labels = s32[$A,$[B+C]] broadcast(s32[$A] parameter(1)), dimensions={0}
      classes = s32[$A,$[B+C]] iota(), iota_dimension=1
      hit = compare(labels, classes), direction=EQ
      zero = $T[] constant(0)
      picked = reduce(multiply(x, $T[$A,$[B+C]] convert(hit)), zero), dimensions={1}, to_apply=sum
      total = reduce(exponential(x), zero), dimensions={1}, to_apply=sum
      ROOT r = subtract(log(total), picked))";

constexpr absl::string_view kAdamStep = R"(
    ENTRY main {
      w = $T[$A,$B,$C] parameter(0)
      g = $T[$A,$B,$C] parameter(1)
      rate = $T[$A,$B,$C] broadcast($T[] constant(0.1)), dimensions={}
      v = add(multiply(abs(w), rate), multiply(g, g))
      ROOT r = tuple(subtract(w, divide(multiply(rate, g), add(sqrt(v), rate))), v))";

constexpr absl::string_view kRotaryEmbedding = R"(
    ENTRY main {
      x = $T[$A,$[2*B]] parameter(0)
      angles = $T[$A,$B] parameter(1)
      a = slice(x), slice={[0:$A], [0:$[2*B]:2]}
      b = slice(x), slice={[0:$A], [1:$[2*B]:2]}
      c = cosine(angles)
      s = sine(angles)
      ROOT r = concatenate(subtract(multiply(a, c), multiply(b, s)),
                           add(multiply(a, s), multiply(b, c))), dimensions={1})";
// clang-format on

constexpr absl::string_view kFragments[] = {
    kSoftmax,       kLayerNorm,          kAttention,
    kResidualLayer, kConvolutionAndPool, kGradientOfStridedConvolution,
    kCrossEntropy,  kAdamStep,           kRotaryEmbedding};

}  // namespace

absl::Span<const absl::string_view> ModelFragments() { return kFragments; }

}  // namespace hlov
