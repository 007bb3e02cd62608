find_package(prometheus-cpp CONFIG REQUIRED GLOBAL)

# The dashboard becomes one page inside the program.
file(GLOB scripts CONFIGURE_DEPENDS dashboard/*.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS dashboard/page.html dashboard/style.css ${scripts})
foreach(path IN LISTS scripts)
  file(READ ${path} text)
  string(APPEND script "${text}")
endforeach()
file(READ dashboard/style.css style)
file(READ dashboard/page.html page)
string(CONFIGURE "${page}" page @ONLY)
configure_file(dashboard_page.h.in dashboard_page.h @ONLY)

ballast_library(server
  SOURCES access.cc api_error.cc api_server.cc balancer_view.cc choice.cc cluster_metrics.cc completion.cc completion_request.cc
    constraints.cc fastdeploy_view.cc fields.cc health.cc http_listener.cc http_reply.cc json_text.cc logprobs.cc prompts.cc
    request_metrics.cc routes.cc sampling_fields.cc token_routes.cc tools.cc unsupported.cc
  USES ballast_balancer ballast_placement_files ballast_text prometheus-cpp::core)
target_include_directories(ballast_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
