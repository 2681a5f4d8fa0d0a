xfuture_test(http_machines_test
  SOURCES body_and_writer_test.cpp head_parser_test.cpp message_test.cpp
  LINK xfuture::http)
