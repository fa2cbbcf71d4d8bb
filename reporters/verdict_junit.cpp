// One test case for the data, one for the findings and one for each figure.
#include "reporters/printable.h"
#include "reporters/verdict.h"
#include "reporters/verdict_sections.h"

namespace vramtrace::reporters {
namespace {

struct Case {
  std::string group;
  std::string name;
  std::vector<Point> failures;
};

std::string xml_escaped(std::string_view text) {
  std::string result;
  for (const char letter : printable(text)) {
    const bool is_markup = std::string_view("&<>\"").find(letter) != std::string_view::npos;
    result += is_markup ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return result;
}

std::vector<Case> cases_of(const gate::Verdict& verdict) {
  std::vector<Case> cases{{"overall", "complete data"}, {"overall", "no new error"}};
  for (const std::string& fault : verdict.faults) cases[0].failures.push_back({fault});
  for (const gate::FindingChange& change : verdict.findings) {
    if (change.fails) cases[1].failures.push_back(point_of(change));
  }
  for (const gate::Comparison& comparison : verdict.comparisons) {
    cases.push_back(
        {std::string(comparison.scope.level_name()),
         title_of(comparison) + (comparison.before ? " against the baseline" : " against its limit")});
    if (comparison.failed()) cases.back().failures.push_back(point_of(comparison));
  }
  return cases;
}

void write_points(std::ostream& out, const std::vector<Point>& all) {
  for (const Point& point : all) {
    out << xml_escaped(point.text) << '\n';
    for (const std::string& detail : point.details) out << "  " << xml_escaped(detail) << '\n';
  }
}

}  // namespace

void write_junit(std::ostream& out, const gate::Verdict& verdict) {
  const std::vector<Case> cases = cases_of(verdict);
  out << "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      << fmt::format(R"( <testsuite name="vramtrace" tests="{}" failures="{}" errors="0">)", cases.size(),
                     std::ranges::count_if(cases, [](const Case& one) { return !one.failures.empty(); }))
      << '\n';
  for (const Case& one : cases) {
    out << fmt::format(R"(  <testcase classname="vramtrace.{}" name="{}">)", one.group,
                       xml_escaped(one.name));
    if (!one.failures.empty()) {
      out << "<failure message=\"" << xml_escaped(one.failures.front().text) << "\">";
      write_points(out, one.failures);
      out << "</failure>";
    }
    out << "</testcase>\n";
  }
  out << "  <system-out>" << xml_escaped(headline(verdict)) << '\n';
  write_points(out, points(verdict));
  out << "</system-out>\n </testsuite>\n</testsuites>\n";
}

}  // namespace vramtrace::reporters
