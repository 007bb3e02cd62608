ballast_library(server
  SOURCES access.cc api_error.cc api_server.cc balancer_view.cc choice.cc completion.cc completion_request.cc fields.cc
    http_listener.cc http_reply.cc json_text.cc logprobs.cc prompts.cc request_router.cc routes.cc unsupported.cc
  USES ballast_balancer ballast_placement_files ballast_text)
