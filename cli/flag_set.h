// Declares the flags of a command. This hides CLI11, which takes longer to compile than a command
// does.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace hlov::cli {

// A declared flag. Each method gives it back, for chaining.
class Flag {
 public:
  explicit Flag(CLI::Option* option) : option_(option) {}

  Flag Required();
  Flag Excludes(Flag other);
  // In the help.
  Flag ShowsDefault();

  Flag OneOf(const std::vector<std::string>& choices);
  Flag Positive();
  Flag NonNegative();
  Flag Between(int least, int most);
  Flag CommaSeparated();
  // Such as 30s or 10m, as seconds.
  Flag Duration();
  // Such as 8GiB, as bytes.
  Flag ByteSize();

 private:
  CLI::Option* option_;
};

// Parsing writes to the variables that are given here. The help lists flags in the order of the
// calls.
class FlagSet {
 public:
  explicit FlagSet(CLI::App& command) : command_(command) {}

  // A name without dashes is that of a positional argument.
  Flag Add(const std::string& name, std::string& value, const std::string& help);
  Flag Add(const std::string& name, std::vector<std::string>& values, const std::string& help);
  Flag Add(const std::string& name, int& value, const std::string& help);
  Flag Add(const std::string& name, int64_t& value, const std::string& help);
  Flag Add(const std::string& name, uint64_t& value, const std::string& help);
  Flag Add(const std::string& name, std::optional<uint64_t>& value, const std::string& help);
  Flag Add(const std::string& name, double& value, const std::string& help);
  // A flag that takes no value.
  void AddSwitch(const std::string& name, bool& value, const std::string& help);

 private:
  CLI::App& command_;
};

}  // namespace hlov::cli
