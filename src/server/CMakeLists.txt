ballast_library(server
  SOURCES access.cc api_error.cc api_server.cc choice.cc completion.cc completion_request.cc fields.cc
    http_listener.cc http_reply.cc json_text.cc logprobs.cc prompts.cc routes.cc unsupported.cc
  USES ballast_text)
