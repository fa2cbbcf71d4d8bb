# A script: joins the HTML report's parts into one C++ file.
#   cmake -DPAGE=folder -DMODULES=a,b -DCHARTS=library.js -DOUTPUT=file.cpp -P EmbedPage.cmake

# A Content-Security-Policy names what may run by its SHA-256, in base 64. Three hex digits make two letters.
function(policy_source text result)
  set(alphabet ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
  string(SHA256 hex "${text}")
  set(letters "")
  foreach(start RANGE 0 63 3)
    string(SUBSTRING ${hex}00 ${start} 3 digits)
    foreach(part "0x${digits} / 64" "0x${digits} % 64")
      math(EXPR index "${part}")
      string(SUBSTRING ${alphabet} ${index} 1 letter)
      string(APPEND letters ${letter})
    endforeach()
  endforeach()
  string(SUBSTRING ${letters} 0 43 letters)
  set(${result} "'sha256-${letters}='" PARENT_SCOPE)
endfunction()

file(READ ${CHARTS} charts)
string(REGEX REPLACE "//# sourceMappingURL=[^\n]*" "" charts "${charts}")

# A single file cannot import, so the modules are joined, each after those that it imports.
set(script "")
string(REPLACE "," ";" modules ${MODULES})
foreach(module ${modules})
  file(READ ${PAGE}/${module}.js text)
  string(REGEX REPLACE "\nimport [^;]*;" "" text "${text}")
  string(REPLACE "\nexport " "\n" text "${text}")
  string(APPEND script "${text}")
endforeach()
file(READ ${PAGE}/style.css style)

foreach(part charts script style)
  policy_source("${${part}}" ${part}_source)
endforeach()
set(data ")page\";\nconst char* const kPageAfterData = R\"page(")
file(READ ${PAGE}/index.html page)
string(CONFIGURE "${page}" page @ONLY)
file(WRITE ${OUTPUT} "#include \"reporters/html/embedded_page.h\"\nnamespace vramtrace::reporters {\n"
                     "const char* const kPageBeforeData = R\"page(${page})page\";\n}\n")
