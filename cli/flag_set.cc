#include "hlov/cli/flag_set.h"

#include <CLI/CLI.hpp>

namespace hlov::cli {

Flag Flag::Required() { return Flag(option_->required()); }

Flag Flag::Excludes(Flag other) { return Flag(option_->excludes(other.option_)); }

Flag Flag::ShowsDefault() { return Flag(option_->capture_default_str()); }

Flag Flag::OneOf(const std::vector<std::string>& choices) {
  return Flag(option_->check(CLI::IsMember(choices)));
}

Flag Flag::Positive() { return Flag(option_->check(CLI::PositiveNumber)); }

Flag Flag::NonNegative() { return Flag(option_->check(CLI::NonNegativeNumber)); }

Flag Flag::Between(int least, int most) { return Flag(option_->check(CLI::Range(least, most))); }

Flag Flag::CommaSeparated() {
  // Otherwise it would also take the positional argument that follows.
  option_->allow_extra_args(/*value=*/false);
  return Flag(option_->delimiter(','));
}

Flag Flag::Duration() {
  const std::map<std::string, double> seconds = {{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}};
  option_->transform(CLI::AsNumberWithUnit(seconds).description(""));
  return Flag(option_->type_name("DURATION"));
}

Flag Flag::ByteSize() {
  return Flag(option_->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description("")));
}

Flag FlagSet::Add(const std::string& name, std::string& value, const std::string& help) {
  return Flag(command_.add_option(name, value, help));
}

Flag FlagSet::Add(const std::string& name, std::vector<std::string>& values,
                  const std::string& help) {
  return Flag(command_.add_option(name, values, help));
}

Flag FlagSet::Add(const std::string& name, int& value, const std::string& help) {
  return Flag(command_.add_option(name, value, help));
}

Flag FlagSet::Add(const std::string& name, int64_t& value, const std::string& help) {
  return Flag(command_.add_option(name, value, help));
}

Flag FlagSet::Add(const std::string& name, uint64_t& value, const std::string& help) {
  return Flag(command_.add_option(name, value, help));
}

Flag FlagSet::Add(const std::string& name, double& value, const std::string& help) {
  return Flag(command_.add_option(name, value, help));
}

Flag FlagSet::Add(const std::string& name, std::optional<uint64_t>& value,
                  const std::string& help) {
  const auto set = [&value](uint64_t given) { value = given; };
  return Flag(command_.add_option_function<uint64_t>(name, set, help));
}

void FlagSet::AddSwitch(const std::string& name, bool& value, const std::string& help) {
  command_.add_flag(name, value, help);
}

}  // namespace hlov::cli
