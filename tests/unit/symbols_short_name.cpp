#include "core/symbols/short_name.h"
#include "tests/unit/catch.h"

using vramtrace::symbols::demangle;
using vramtrace::symbols::short_name;

TEST_CASE("A short name has no template arguments, parameters or return type") {
  CHECK(short_name("void ns::sort<int, std::less<int> >(int*, int*)") == "ns::sort");
  CHECK(short_name("std::vector<int> const& app::load<float>(char const*) const &") == "app::load");
  CHECK(short_name("unsigned long (anonymous namespace)::count<int>()") == "count");
  CHECK(short_name("app::(anonymous namespace)::Grid<3>::~Grid()") == "app::Grid::~Grid");
  CHECK(short_name("decltype ({parm#1}->size()) app::size<Foo*>(Foo*)") == "app::size");
  CHECK(short_name("std::enable_if<(3)<(4), void>::type app::run<3>()") == "app::run");
  CHECK(short_name("std::enable_if<(3)>=(4), void>::type app::run<3>()") == "app::run");
  CHECK(short_name("void app::call<void (int)>(void (*)(int))") == "app::call");
  CHECK(short_name("non-virtual thunk to app::Node::apply()") == "app::Node::apply");
}

TEST_CASE("A short name keeps operators whole") {
  CHECK(short_name("Foo::operator()(int) const") == "Foo::operator()");
  CHECK(short_name("Out& operator<< <char>(Out&, char)") == "operator<<");
  CHECK(short_name("Foo::operator->()") == "Foo::operator->");
  CHECK(short_name("operator new[](unsigned long)") == "operator new[]");
  CHECK(short_name("Foo::operator std::vector<int>() const") == "Foo::operator std::vector");
  CHECK(short_name("void wrap<&Foo::operator<, 1>()") == "wrap");
  CHECK(short_name("operators::run()") == "operators::run");
}

TEST_CASE("A short name does not depend on the compiler or on a library's version") {
  CHECK(short_name("app::name[abi:cxx11](int) [clone .isra.0] [clone .cold]") == "app::name");
  CHECK(short_name("_PyEval_EvalFrameDefault.cold") == "_PyEval_EvalFrameDefault");
  CHECK(short_name("main._omp_fn.3") == "main");
  CHECK(short_name("thrust::THRUST_300001_SM_750_NS::cuda_cub::malloc<int>(int)") ==
        "thrust::cuda_cub::malloc");
  CHECK(short_name("sycl::_V1::malloc_device(unsigned long)") == "sycl::malloc_device");
  CHECK(short_name("Foo::run() const::{lambda(int)#2}::operator()(int) const") == "Foo::run::lambda");
  CHECK(short_name("Foo::run() const::$_7::operator()(int) const") == "Foo::run::lambda");
}

TEST_CASE("Text that is not a C++ name is left alone") {
  for (const char* text : {"", "main", "i", "triton_poi_fused_add_0", "_Z", "_Z99x", "broken<int(", "<>"}) {
    CHECK(short_name(demangle(text)) == text);
  }
}

TEST_CASE("A name too long for the C++ runtime's demangler keeps its scopes") {
  const std::string symbol = "_ZN6thrust6detailL4sortI" + std::string(5000, 'i') + "EEvv";
  CHECK(short_name(demangle(symbol)) == "thrust::detail::sort");
}

TEST_CASE("nvcc's prefix for static functions is removed") {
  CHECK(demangle("__nv_static_28__5d7f4ac1_7_sort_cu_0a1b2c3d__Z4fillPi") == "fill(int*)");
}
