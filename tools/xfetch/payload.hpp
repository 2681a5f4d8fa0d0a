#pragma once

#include <optional>
#include <string>

#include <xfuture/http/form_writer.hpp>

#include "flags.hpp"

// What the flags put into a request. Making a body drives this thread's loop, to open large files.
namespace xfetch {

bool posts(const flags& given);
bool sends_json(const flags& given);
/// The body that -d, -F or their kin ask for, if one does.
std::optional<xf::http::typed_body> payload_of(const flags& given);
/// What -G and --url-query add to the query.
std::string query_of(const flags& given);

/// The file of -T for that URL, or null.
const std::string* upload_for(const flags& given, std::size_t index);
bool is_standard_input(const std::string& upload);
/// Whether it can be read only once, and has no size.
bool is_stream(const std::string& upload);
/// It has no type. With -C, `fields` gets the range that it holds.
xf::http::typed_body upload_of(const flags& given, const std::string& upload, xf::http::headers& fields);

}  // namespace xfetch
