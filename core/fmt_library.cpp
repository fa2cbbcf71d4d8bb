// fmt 9's own code, compiled once. Debian has no static build of it, and in header-only form every file that
// formats anything spends seconds compiling it again.
#include <fmt/format-inl.h>

#include <locale>

// The templates that fmt's headers declare and leave to its library.
namespace fmt::detail {

template void vformat_to<char>(buffer<char>&, string_view, format_args, locale_ref);
template void buffer<char>::append<char>(const char*, const char*);
template dragonbox::decimal_fp<float> dragonbox::to_decimal<float>(float) noexcept;
template dragonbox::decimal_fp<double> dragonbox::to_decimal<double>(double) noexcept;
template locale_ref::locale_ref(const std::locale&);
template std::locale locale_ref::get<std::locale>() const;
template thousands_sep_result<char> thousands_sep_impl<char>(locale_ref);
template char decimal_point_impl<char>(locale_ref);

}  // namespace fmt::detail
