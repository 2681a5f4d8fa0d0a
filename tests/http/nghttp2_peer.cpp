#include "tests/http/nghttp2_peer.hpp"

#include <algorithm>

namespace xf::http::testing {

nghttp2_peer::nghttp2_peer(bool serves) {
  nghttp2_session_callbacks* calls = nullptr;
  nghttp2_option* options = nullptr;
  if (nghttp2_session_callbacks_new(&calls) != 0 || nghttp2_option_new(&options) != 0) throw std::bad_alloc();
  nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
  nghttp2_session_callbacks_set_on_header_callback(
      calls, [](nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t* name, std::size_t name_size,
                const std::uint8_t* value, std::size_t value_size, std::uint8_t, void* self) {
        of(self).streams[frame->hd.stream_id].block.emplace_back(text_of(name, name_size), text_of(value, value_size));
        return 0;
      });
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
      calls,
      [](nghttp2_session*, std::uint8_t, std::int32_t id, const std::uint8_t* data, std::size_t size, void* self) {
        of(self).streams[id].received.body.append(text_of(data, size));
        return 0;
      });
  nghttp2_session_callbacks_set_on_frame_recv_callback(calls,
                                                       [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
                                                         of(self).take_frame(*frame);
                                                         return 0;
                                                       });
  nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(
      calls, [](nghttp2_session*, const nghttp2_frame*, int code, void* self) {
        of(self).complain(nghttp2_strerror(code));
        return 0;
      });
  // Of some faults it tells only the peer.
  nghttp2_session_callbacks_set_on_frame_send_callback(calls,
                                                       [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
                                                         std::uint32_t code = NGHTTP2_NO_ERROR;
                                                         if (frame->hd.type == NGHTTP2_GOAWAY)
                                                           code = frame->goaway.error_code;
                                                         if (code != NGHTTP2_NO_ERROR) of(self).has_failed = true;
                                                         if (frame->hd.type == NGHTTP2_RST_STREAM)
                                                           code = frame->rst_stream.error_code;
                                                         if (code != NGHTTP2_NO_ERROR && code != NGHTTP2_CANCEL)
                                                           of(self).complain(nghttp2_http2_strerror(code));
                                                         return 0;
                                                       });
  const int made =
      (serves ? nghttp2_session_server_new2 : nghttp2_session_client_new2)(&session_, calls, this, options);
  nghttp2_session_callbacks_del(calls);
  nghttp2_option_del(options);
  if (made != 0) throw std::bad_alloc();
  set(serves ? NGHTTP2_SETTINGS_ENABLE_CONNECT_PROTOCOL : NGHTTP2_SETTINGS_ENABLE_PUSH, serves ? 1 : 0);
}

void nghttp2_peer::take_frame(const nghttp2_frame& frame) {
  if (frame.hd.type != NGHTTP2_HEADERS && frame.hd.type != NGHTTP2_DATA) return;
  stream& subject = streams[frame.hd.stream_id];
  field_list block = std::exchange(subject.block, {});
  const bool is_interim = !block.empty() && block.front().first == ":status" && block.front().second.starts_with('1');
  if (frame.hd.type == NGHTTP2_HEADERS && !is_interim) {
    (subject.received.fields.empty() ? subject.received.fields : subject.received.trailers) = std::move(block);
  }
  if ((frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0) subject.received.whole = true;
}

void nghttp2_peer::complain(const char* text) {
  if (complaint.empty()) complaint = text;
}

void nghttp2_peer::receive(std::string_view input) {
  const auto used = nghttp2_session_mem_recv(session_, bytes_of(input), input.size());
  if (used >= 0) return;
  complain(nghttp2_strerror(static_cast<int>(used)));
  has_failed = true;
}

std::string nghttp2_peer::send() {
  for (std::string output;;) {
    const std::uint8_t* data = nullptr;
    const auto size = nghttp2_session_mem_send(session_, &data);
    if (size <= 0) return output;
    output.append(text_of(data, static_cast<std::size_t>(size)));
  }
}

nghttp2_data_provider nghttp2_peer::provider() noexcept {
  const auto read = [](nghttp2_session* session, std::int32_t id, std::uint8_t* room, std::size_t size,
                       std::uint32_t* flags, nghttp2_data_source*, void* self) -> ssize_t {
    stream& subject = of(self).streams[id];
    if (!subject.sent) return NGHTTP2_ERR_CALLBACK_FAILURE;
    const std::size_t given = subject.sent->body.copy(reinterpret_cast<char*>(room), size, subject.sent_size);
    subject.sent_size += given;
    if (subject.sent_size == subject.sent->body.size()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (subject.sent_size == subject.sent->body.size() && !subject.sent->trailers.empty()) {
      *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
      const std::vector<nghttp2_nv> trailers = for_nghttp2(subject.sent->trailers);
      nghttp2_submit_trailer(session, id, trailers.data(), trailers.size());
    }
    return static_cast<ssize_t>(given);
  };
  return {{}, read};
}

void nghttp2_peer::ask(message request) {
  const std::vector<nghttp2_nv> head = for_nghttp2(request.fields);
  const nghttp2_data_provider source = provider();
  const bool has_more = !request.body.empty() || !request.trailers.empty();
  const std::int32_t id =
      nghttp2_submit_request(session_, nullptr, head.data(), head.size(), has_more ? &source : nullptr, nullptr);
  if (id > 0) streams[id].sent = std::move(request);
}

void nghttp2_peer::answer(std::int32_t id, message response) {
  const std::vector<nghttp2_nv> head = for_nghttp2(response.fields);
  const nghttp2_data_provider source = provider();
  const bool has_more = !response.body.empty() || !response.trailers.empty();
  if (nghttp2_submit_response(session_, id, head.data(), head.size(), has_more ? &source : nullptr) != 0) return;
  streams[id].sent = std::move(response);
}

void nghttp2_peer::set(std::int32_t setting, std::uint32_t value) {
  const nghttp2_settings_entry entry{setting, value};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, &entry, 1);
}

}  // namespace xf::http::testing
