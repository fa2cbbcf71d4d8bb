#include <unistd.h>

#include "core/error.h"
#include "core/summary/analyse.h"
#include "core/units.h"
#include "reporters/html/html.h"
#include "reporters/json.h"
#include "reporters/markdown.h"
#include "reporters/text.h"
#include "tools/console.h"
#include "tools/progress_bar.h"
#include "tools/verbs.h"

namespace vramtrace::tools {
namespace {

summary::Selection selection_from(const ReportOptions& options) {
  using model::When;
  summary::Selection selection{
      .rank = options.rank, .device = options.device, .with_gate_figures = options.format == "json"};
  const std::map<std::string, When> named{
      {"peak", When::Peak}, {"need", When::Need}, {"failure", When::Failure}, {"end", When::End}};
  if (!options.at) {
    selection.when = When::FailureElseNeed;
  } else if (const auto known = named.find(*options.at); known != named.end()) {
    selection.when = known->second;
  } else if (const std::optional<double> time = parse_seconds(*options.at)) {
    selection.when = When::Time;
    selection.time = *time;
  } else {
    throw UserError(fmt::format(
        "--at takes need, peak, failure, end or a time such as 12.5s or 300ms, not \"{}\"", *options.at));
  }
  return selection;
}

}  // namespace

int report(const ReportOptions& options) {
  const summary::Selection selection = selection_from(options);
  symbols::Names names(options.trace.naming);
  const job::Run run = open_run(options.trace);
  model::Histories histories;
  const model::Summary summary = with_progress(run, [&] {
    return summary::analyse(run, names, selection, options.format == "html" ? &histories : nullptr);
  });
  write_output(options.output, [&](std::ostream& out) {
    if (options.format == "json") return reporters::write_json(out, summary);
    if (options.format == "html") return reporters::write_html(out, summary, std::move(histories));
    reporters::TextStyle style{.colour = is_stdout(options.output) && wants_colour(STDOUT_FILENO)};
    using enum model::Grouping;
    const std::map<std::string, model::Grouping> groupings{
        {"line", Line}, {"role", Role}, {"module", Module}, {"operator", Operator}, {"pool", Pool}};
    if (options.by) style.grouping = groupings.at(*options.by);
    if (options.all) style.most_rows = UINT32_MAX;
    if (options.format == "markdown")
      return reporters::write_markdown(out, summary, style.most_rows, style.grouping);
    reporters::write_text(out, summary, style);
  });
  return 0;
}

}  // namespace vramtrace::tools
