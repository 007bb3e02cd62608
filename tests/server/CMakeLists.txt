ballast_test(server
  SOURCES access_test.cc admin_routes_test.cc completion_request_test.cc completion_test.cc http_test.cc
    raw_client.cc slow_grammar_test.cc
  USES ballast_server)
