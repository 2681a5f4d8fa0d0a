#pragma once

#include <string>
#include <string_view>

#include <xfuture/http/response.hpp>

#include "http/src/handlers/files/folder.hpp"

namespace xf::http::detail {

/// What a request says that bears on a file.
struct file_question {
  std::string_view method;
  const headers& fields;
};

/// A regular file that a visit has found, and what to say of it.
struct found_file {
  shared_file opened;
  const std::string& relative;
  std::string_view content_type;
  std::string_view cache_control;
  bool may_have_compressed_siblings;
};

/// All of it, the ranges that were asked for, or the word that a condition calls for.
response answer_with_file(const file_question& asked, found_file found, folder_visit& visit);

/// A 404, or a 403 if the system refused the visit.
response answer_without_file(const folder_visit& visit);

}  // namespace xf::http::detail
