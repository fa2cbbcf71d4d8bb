// The page with its scripts and styles, on either side of its data. cmake/EmbedPage.cmake defines these.
#pragma once

namespace vramtrace::reporters {

extern const char* const kPageBeforeData;
extern const char* const kPageAfterData;

}  // namespace vramtrace::reporters
