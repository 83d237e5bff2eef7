// What passes between the plugin and python/hlov/_plugin.py, which mirrors these declarations.
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include <csignal>
#include <thread>

#include "hlov/oracles/xla/xla_runner.h"
#include "hlov/python/plugin/client.h"

namespace hlov::pjrt {
namespace {

// The number of a Python function follows this.
constexpr absl::string_view kCallbackPrefix = "hlov.callback.";

// Row-major.
struct ArrayView {
  const char* numpy_type;
  List<int64_t> dimensions;
  std::byte* data;
};

// A hook gives true if it has succeeded. It passes its answer or its error to hlov_reply.
struct Hooks {
  bool (*convert)(const char* stablehlo, size_t size, std::string* reply);
  bool (*call)(int64_t number, const ArrayView* arrays, size_t operands, size_t results,
               std::string* reply);
};

Hooks hooks;
Settings settings;
std::thread::id main_thread;
std::atomic<bool> was_interrupted = false;
struct sigaction pythons_handler;

void OnInterrupt(int signal) {
  was_interrupted = true;
  pythons_handler.sa_handler(signal);
}

class CallbackHost final : public Host {
 public:
  absl::StatusOr<Leaves> Infeed(const Shape&) override { return NoTransfers(); }
  absl::Status Outfeed(Leaves) override { return NoTransfers(); }
  absl::Status Send(int64_t, Leaves) override { return NoTransfers(); }
  absl::StatusOr<Leaves> Receive(int64_t, const Shape&) override { return NoTransfers(); }

  absl::Status CustomCall(absl::string_view target, absl::Span<const BufferView> operands,
                          absl::Span<const BufferView> results) override {
    absl::string_view suffix = target;
    int64_t number = 0;
    if (!absl::ConsumePrefix(&suffix, kCallbackPrefix) || !absl::SimpleAtoi(suffix, &number))
      return Unsupported("hlov has no function for the custom call ", target);
    std::vector<std::string> types;
    types.reserve(operands.size() + results.size());
    std::vector<ArrayView> arrays;
    for (const absl::Span<const BufferView> views : {operands, results}) {
      for (const BufferView& view : views) {
        const std::string& type = types.emplace_back(NumpyType(view.shape.type()));
        arrays.push_back({.numpy_type = type.c_str(), .data = view.data});
        arrays.back().dimensions.Set(view.shape.dimensions());
      }
    }
    std::string reply;
    if (hooks.call(number, arrays.data(), operands.size(), results.size(), &reply))
      return absl::OkStatus();
    return absl::InternalError(reply);
  }

 private:
  static absl::Status NoTransfers() {
    return Unsupported("under JAX, hlov has no feeds or channels");
  }
};

}  // namespace

// Comes before any call of PJRT. False if there is no such back end.
extern "C" bool hlov_configure(const char* backend, bool checks, const Hooks* given) {
  const std::optional<Backend> named = BackendNamed(backend);
  settings = {.backend = named.value_or(Backend::kCpu), .checks = checks};
  hooks = *given;
  failed_checks_throw = true;
  return named.has_value();
}

// For Python's main thread, while Ctrl-C has Python's own handler. A handler that the program sets
// later takes the place of this one too.
extern "C" void hlov_stop_on_interrupt() {
  main_thread = std::this_thread::get_id();
  sigaction(SIGINT, nullptr, &pythons_handler);
  struct sigaction chained = pythons_handler;
  chained.sa_handler = OnInterrupt;
  sigaction(SIGINT, &chained, nullptr);
}

extern "C" void hlov_reply(std::string* reply, const char* text, size_t size) {
  reply->assign(text, size);
}

const Settings& CurrentSettings() { return settings; }

const std::atomic<bool>* ClearedInterruptFlag() {
  if (std::this_thread::get_id() != main_thread) return nullptr;
  was_interrupted.store(false, std::memory_order_relaxed);
  return &was_interrupted;
}

absl::StatusOr<std::string> HloTextOf(absl::string_view stablehlo) {
  std::string reply;
  if (!hooks.convert(stablehlo.data(), stablehlo.size(), &reply)) return Invalid(reply);
  return reply;
}

Host& PythonHost() {
  static CallbackHost host;
  return host;
}

}  // namespace hlov::pjrt
