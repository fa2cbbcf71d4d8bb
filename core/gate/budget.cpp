#include "core/gate/budget.h"

#include <fmt/format.h>

#include "core/error.h"
#include "core/gate/toml.h"

namespace vramtrace::gate {
namespace {

std::string place_of(const toml::source_region& source) {
  return fmt::format("{}:{}", *source.path, source.begin.line);
}

[[noreturn]] void reject(const toml::source_region& source, std::string_view why) {
  throw UserError(fmt::format("{}: {}", place_of(source), why));
}

[[noreturn]] void reject_value(const toml::key& key, const toml::node& value, std::string_view wanted) {
  std::string given;
  if (value.is_string()) given = fmt::format(", not \"{}\"", value.value_or(std::string()));
  if (value.is_number()) given = fmt::format(", not {}", value.value_or(0.0));
  reject(key.source(), fmt::format("{} takes {}{}", key.str(), wanted, given));
}

const toml::table& table_at(const toml::key& key, const toml::node& value) {
  if (!value.is_table()) reject_value(key, value, "a table of keys");
  return *value.as_table();
}

// The overall tolerances also hold that of every test.
const Metric& metric_at(const toml::key& key, Level level, bool is_tolerance) {
  std::vector<std::string_view> known;
  for (const Metric& metric : kMetrics) {
    if (!metric.exists_at(level) && !(is_tolerance && level == Level::Overall)) continue;
    if (metric.key == key.str()) return metric;
    known.push_back(metric.key);
  }
  if (!is_tolerance) known.emplace_back("tolerance");
  if (!is_tolerance && level == Level::Overall)
    known.insert(known.end(),
                 {"ranks", "rank", "device", "owner", "phase", "site", "role", "module", "suppress"});
  reject(key.source(),
         fmt::format("unknown key \"{}\"; here the keys are {}", key.str(), fmt::join(known, ", ")));
}

// A size that was pasted from a page often has a no-break space.
std::string amount_text(const toml::node& value) {
  constexpr std::string_view kNoBreakSpace = "\u00a0";
  std::string text = value.value_or(std::string());
  if (const size_t at = text.find(kNoBreakSpace); at != std::string::npos)
    text.erase(at, kNoBreakSpace.size());
  return text;
}

std::optional<double> amount_of(const toml::node& value, Quantity quantity) {
  static constexpr std::array<Unit, 1> kBare{{{"", 1}}};
  const std::string text = amount_text(value);
  const std::optional<double> bare = value.is_number() ? value.value<double>() : parse_in(text, kBare);
  if (bare) {
    // A fraction of a byte was surely meant in some unit, or as a share.
    const bool fits =
        std::isfinite(*bare) && *bare >= 0 && (quantity == Quantity::Seconds || *bare == std::floor(*bare));
    return fits ? bare : std::nullopt;
  }
  if (quantity == Quantity::Bytes) return parse_size(text);
  return quantity == Quantity::Seconds ? parse_seconds(text) : std::nullopt;
}

std::string_view example_of(Quantity quantity) {
  return quantity == Quantity::Bytes   ? R"(a whole number of bytes or a size such as "1.5 GiB")"
         : quantity == Quantity::Count ? "a whole number"
                                       : R"(a time such as "250 ms")";
}

double amount_at(const toml::key& key, const toml::node& value, Quantity quantity) {
  const std::optional<double> amount = amount_of(value, quantity);
  if (!amount) reject_value(key, value, example_of(quantity));
  return *amount;
}

Tolerance tolerance_at(const toml::key& key, const toml::node& value, Quantity quantity) {
  static constexpr std::array<Unit, 1> kPercent{{{"%", 0.01}}};
  const std::string text = amount_text(value);
  if (text == "off") return {.off = true};
  if (const auto fraction = parse_in(text, kPercent)) return {.fraction = *fraction};
  if (const auto amount = amount_of(value, quantity)) return {.amount = *amount};
  reject_value(key, value, fmt::format(R"(a share such as "2%", "off", or {})", example_of(quantity)));
}

void read_entry(Section& section, const toml::key& key, const toml::node& value) {
  const Scope& scope = section.pattern;
  if (key != "tolerance") {
    const Metric& metric = metric_at(key, scope.level, false);
    section.limits[&metric] = amount_at(key, value, metric.quantity);
    return;
  }
  const size_t colon = scope.name.rfind(':');
  if (scope.level == Level::Site && colon != std::string::npos &&
      std::isdigit(static_cast<unsigned char>(scope.name[colon + 1])) != 0)
    reject(key.source(), "lines move, so a site with a tolerance is named by its function, file or id");
  for (const auto& [name, given] : table_at(key, value)) {
    const Metric& metric = metric_at(name, scope.level, true);
    section.tolerances[&metric] = tolerance_at(name, given, metric.quantity);
  }
}

std::vector<Suppression> read_suppressions(const toml::key& key, const toml::node& value) {
  if (!value.is_array_of_tables()) reject(key.source(), "each suppression begins with [[suppress]]");
  std::vector<Suppression> suppressions;
  for (const toml::node& entry : *value.as_array()) {
    Suppression& suppression = suppressions.emplace_back(Suppression{.place = place_of(entry.source())});
    for (const auto& [name, text] : *entry.as_table()) {
      if (name != "kind" && name != "site" && name != "reason")
        reject(name.source(),
               fmt::format("unknown key \"{}\"; here the keys are kind, site, reason", name.str()));
      if (text.value_or(std::string()).empty()) reject_value(name, text, "some text in quotes");
      if (name != "reason")
        (name == "kind" ? suppression.kind : suppression.site) = text.value_or(std::string());
    }
    if (suppression.kind.empty()) reject(entry.source(), "a suppression needs the finding's kind");
  }
  return suppressions;
}

// The parser takes a hundred bytes for each value, and recurses once for each dot in a key.
void refuse_if_absurd(const std::string& text, const std::string& file_name) {
  constexpr size_t kMostBytes = 4 * kMiB;
  constexpr size_t kMostDots = 500;
  if (text.size() > kMostBytes)
    throw UserError(fmt::format("{}: a budget may have at most {}", file_name, format_bytes(kMostBytes)));
  size_t line = 1;
  size_t dots = 0;
  for (const char letter : text) {
    if (letter == '.' && ++dots > kMostDots)
      throw UserError(fmt::format("{}:{}: a line may have at most {} dots", file_name, line, kMostDots));
    if (letter != '\n') continue;
    ++line;
    dots = 0;
  }
}

toml::table parse(const std::string& text, const std::string& file_name) {
  refuse_if_absurd(text, file_name);
  try {
    return toml::parse(text, std::string_view(file_name));
  } catch (const toml::parse_error& error) {
    throw UserError(fmt::format("{}:{}: not valid TOML in UTF-8 (sizes and shares go in quotes): {}",
                                file_name, error.source().begin.line, error.description()));
  }
}

}  // namespace

std::vector<Scope> Budget::sites_and_owners() const {
  std::vector<Scope> patterns;
  for (const Section& section : sections) {
    if (section.pattern.is_site_or_owner()) patterns.push_back(section.pattern);
  }
  return patterns;
}

Budget read_budget(const std::string& text, const std::string& file_name) {
  Budget budget;
  Section overall{.place = file_name};
  std::multimap<toml::source_index, Section> by_line;
  const toml::table file = parse(text, file_name);
  if (file.empty()) throw UserError(fmt::format("{}: the budget is empty", file_name));
  for (const auto& [key, value] : file) {
    if (const std::optional<Level> level = level_named(key.str()); level && level != Level::Overall) {
      for (const auto& [name, entries] : table_at(key, value)) {
        if (!entries.is_table())
          reject(name.source(), fmt::format("name the {0}, as in [{0}.\"NAME\"]", key.str()));
        Section section{{*level, std::string(name.str())}, place_of(name.source())};
        for (const auto& [entry, given] : *entries.as_table()) read_entry(section, entry, given);
        by_line.emplace(name.source().begin.line, std::move(section));
      }
    } else if (key == "suppress") {
      budget.suppressions = read_suppressions(key, value);
    } else if (key == "ranks") {
      budget.ranks = static_cast<uint64_t>(std::min(amount_at(key, value, Quantity::Count), 0x1p53));
    } else if (key == "threads") {
      // Budgets of 0.1.0 may have this key, which no longer changes anything.
      const std::string rule = value.value_or(std::string());
      if (rule != "sum" && rule != "pool") reject_value(key, value, R"("sum" or "pool")");
    } else {
      read_entry(overall, key, value);
    }
  }
  budget.sections.push_back(std::move(overall));
  for (auto& [line, section] : by_line) budget.sections.push_back(std::move(section));
  return budget;
}

}  // namespace vramtrace::gate
