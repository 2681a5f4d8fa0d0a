#include "http/src/h2/head_writer.hpp"

#include <algorithm>

#include "http/src/h2/frame.hpp"
#include "http/src/message/ascii.hpp"
#include "http/src/message/known_fields.hpp"

namespace xf::http::h2 {
namespace {

constexpr std::size_t usual_block_size = 200;
constexpr std::size_t most_remembered = 1000;

}  // namespace

head_writer::head_writer(hpack_encoder& encoder, last_fields& last, xf::detail::byte_buffer& out)
    : encoder_(encoder), last_(last), out_(out), start_(out.size()) {
  out.prepare(usual_block_size);
  out.commit(frame_header_size);
  encoder.begin_block(out);
}

// Code that has changed the table cannot be used again, and its version says so. An identifier in the last line is left
// out of what is remembered.
void head_writer::add_all(const headers& fields, detail::known_set unwanted) {
  const std::string_view lines = detail::headers_access::wire(fields);
  const std::uint64_t version = encoder_.table_version();
  const std::size_t start = out_.size();
  const bool is_known =
      version == last_.table_version && unwanted == last_.unwanted && lines.starts_with(last_.lines.view());
  if (is_known) out_.append(last_.code.view());

  std::string_view rest = lines.substr(is_known ? last_.lines.size() : 0);
  std::size_t steady_lines = 0;
  std::size_t steady_code = 0;
  while (!rest.empty()) {
    if (!add_line(detail::take_line(rest), unwanted) && rest.empty()) break;
    steady_lines = lines.size() - rest.size();
    steady_code = out_.size() - start;
  }
  if (steady_lines == 0 || version != encoder_.table_version() || steady_lines > most_remembered) return;
  last_ = {{}, {}, version, unwanted};
  last_.code.append(out_.view().substr(start, steady_code));
  last_.lines.append(lines.substr(0, steady_lines));
}

// Returns false for an identifier.
bool head_writer::add_line(std::string_view line, detail::known_set unwanted) {
  detail::scratch<64> lower_case;
  char* const start = lower_case.room(line.size());
  std::size_t size = 0;
  for (; line[size] != ':'; ++size) start[size] = detail::to_lower(line[size]);
  const std::string_view name(start, size);
  if ((detail::classify(name) & (unwanted | detail::framing_fields | detail::known::upgrade)) != 0) return true;
  const std::string_view value = detail::value_of(line, size);
  if (name == "te") {
    if (detail::list_contains(value, "trailers")) add(name, "trailers");
  } else if (name != "keep-alive" && name != "proxy-connection") {
    add(name, value);
  }
  return !is_identifier(name);
}

void head_writer::finish(std::uint32_t stream_id, bool ends_stream) {
  const std::size_t size = out_.size() - start_ - frame_header_size;
  frame_header header{std::min(size, largest_frame), frame_type::headers, ends_stream ? flag::end_stream : flag::none,
                      stream_id};
  if (size <= largest_frame) header.flags |= flag::end_headers;
  header.write(out_.data() + start_);
  if (size <= largest_frame) return;

  const std::size_t first_frame_end = start_ + frame_header_size + largest_frame;
  const bytes overflow = out_.view().substr(first_frame_end);
  out_.truncate(first_frame_end);
  for (std::string_view rest = overflow.view(); !rest.empty(); rest.remove_prefix(header.length)) {
    header = {std::min(rest.size(), largest_frame), frame_type::continuation,
              rest.size() <= largest_frame ? flag::end_headers : flag::none, stream_id};
    std::ranges::copy(rest.substr(0, header.length), header.write(out_.prepare(frame_header_size + header.length)));
    out_.commit(frame_header_size + header.length);
  }
}

}  // namespace xf::http::h2
