// Makes C++ symbol names readable.
#pragma once

#include <string>
#include <string_view>

namespace vramtrace::symbols {

// The full C++ name of a symbol. Anything that is not a mangled name comes back unchanged.
std::string demangle(std::string_view symbol);

// Keeps only scopes and the name: "void ns::sort<int>(int*)::{lambda(int)#2}::operator()(int) const" becomes
// "ns::sort::lambda". The result is the same whichever compiler, optimisation level or ABI tag was used.
std::string short_name(std::string_view demangled);

}  // namespace vramtrace::symbols
