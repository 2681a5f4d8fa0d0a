xfuture_library(http
  src/h1/body_decoder.cpp
  src/h1/chunk_line.cpp
  src/h1/field_facts.cpp
  src/h1/request_parser.cpp
  src/h1/response_parser.cpp
  src/h1/writer.cpp
  src/message/date.cpp
  src/message/headers.cpp
  src/message/pairs.cpp
  src/message/percent.cpp
  src/message/reason.cpp
  src/message/target.cpp)
target_link_libraries(xfuture_http PUBLIC xfuture::future)
