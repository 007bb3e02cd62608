find_package(prometheus-cpp CONFIG REQUIRED GLOBAL)

ballast_library(server
  SOURCES access.cc api_error.cc api_server.cc balancer_view.cc choice.cc cluster_metrics.cc completion.cc completion_request.cc
    fastdeploy_view.cc fields.cc health.cc http_listener.cc http_reply.cc json_text.cc logprobs.cc prompts.cc routes.cc
    unsupported.cc
  USES ballast_balancer ballast_placement_files ballast_text prometheus-cpp::core)
