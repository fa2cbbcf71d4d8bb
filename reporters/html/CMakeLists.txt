set(modules format,dom,data,groups,markers,curve,flame,sites,findings,overview,main)
file(GLOB assets CONFIGURE_DEPENDS page/*)
set(embed ${PROJECT_SOURCE_DIR}/cmake/EmbedPage.cmake)
add_custom_command(
  OUTPUT embedded_page.cpp
  COMMAND ${CMAKE_COMMAND} -DPAGE=${CMAKE_CURRENT_SOURCE_DIR}/page -DMODULES=${modules} -DCHARTS=${DYGRAPHS}
          -DOUTPUT=embedded_page.cpp -P ${embed}
  DEPENDS ${assets} ${DYGRAPHS} ${embed}
  VERBATIM)

add_library(vramtrace_html STATIC html.cpp page_data.cpp embedded_page.cpp)
target_link_libraries(vramtrace_html PUBLIC vramtrace_reporters PRIVATE nlohmann_json::nlohmann_json)
