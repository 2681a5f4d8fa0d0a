#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include "http/src/h2/flood_guard.hpp"
#include "http/src/h2/head_reader.hpp"
#include "http/src/h2/head_writer.hpp"
#include "http/src/h2/hpack.hpp"
#include "http/src/h2/stream.hpp"
#include "http/src/machine/machine.hpp"

namespace xf::http::h2 {

/// HTTP/2 (RFC 9113), with extended CONNECT (RFC 8441) and priorities (RFC 9218), and without push.
/// A fault of the peer's resets its stream, or sends GOAWAY and ends the connection, as the RFC prescribes.
class machine final : public detail::machine {
 public:
  /// `options` must outlive it. It starts with its preface in the output.
  explicit machine(const detail::machine_options& options);

  std::size_t next(std::string_view input, detail::input_end end, detail::message_event& event) override;
  void write_queued() override;
  void pass_time(std::chrono::nanoseconds time) noexcept override { guard_.pass_time(time); }
  bool grows_windows() const noexcept override { return options_.largest_window > initial_window; }
  std::size_t stream_limit() const noexcept override;
  detail::stream_handle open_stream() override;
  void expire_head() noexcept override { fail({error_code::enhance_your_calm, "a head did not arrive in time"}); }
  void ping() noexcept override { write_words(frame_type::ping, flag::none, 0, {0, 0}); }
  void announce_shutdown() noexcept override;
  void go_away() noexcept override;

 private:
  friend class stream;

  static constexpr std::uint32_t connection_window = std::uint32_t{1} << 30;

  enum class expecting : std::uint8_t { preface, settings, frames };
  enum class going_away : std::uint8_t { no, announced, yes };

  struct peer_settings {
    std::uint32_t initial_window = h2::initial_window;
    std::uint32_t max_streams = 100;  // until it has said, which RFC 9113 advises it to allow at least
    bool allows_extended_connect = false;
  };

  /// A DATA frame is passed on as it comes, and a block of fields is gathered from its frames.
  struct unfinished_frame {
    std::uint32_t stream_id = 0;
    std::size_t data_left = 0;
    std::size_t padding_left = 0;
    std::size_t continuations = 0;
    bool ends_stream = false;
  };

  // receiving.cpp
  bool read_some(std::string_view& input, detail::message_event& event);
  bool read_preface(std::string_view& input);
  bool begin_data(frame_header header, std::string_view& input, detail::message_event& event);
  void read_data(std::string_view& input, detail::message_event& event);
  void read_frame(frame_header header, std::string_view payload, detail::message_event& event);
  void read_headers(frame_header header, std::string_view payload, detail::message_event& event);
  void read_continuation(frame_header header, std::string_view payload, detail::message_event& event);
  void read_block(std::string_view block, detail::message_event& event);
  bool opens_stream(std::uint32_t id);
  void read_settings(frame_header header, std::string_view payload);
  void read_ping(frame_header header, std::string_view payload, detail::message_event& event);
  void read_goaway(std::string_view payload);
  void read_window_update(std::uint32_t id, std::uint32_t increment);
  stream* find_opened(std::uint32_t id);
  void check_late_frame(std::uint32_t id) const;

  // machine.cpp
  stream* find(std::uint32_t id) noexcept;
  void number(stream& opened);
  void forget(stream& closed) noexcept;
  static void destroy(stream& released) noexcept { delete &released; }
  void report(stream& changed) noexcept;
  void follow_end_of_input(detail::input_end how) noexcept;
  void close_streams_after(std::uint32_t id, detail::reset_cause cause) noexcept;
  void end_if_finished() noexcept;
  void end(detail::connection_ending how) noexcept;
  void fail(connection_error fault) noexcept;
  void run_out_of_memory() noexcept;
  void write_words(frame_type type, std::uint8_t flags, std::uint32_t id, std::initializer_list<std::uint32_t> words,
                   std::string_view text = {}) noexcept;
  void write_reset(std::uint32_t id, error_code code) noexcept;
  void note_data_sent(std::size_t size) noexcept;

  xf::detail::byte_buffer& out() noexcept { return output_.tail(); }
  bool sends_at_once() noexcept { return has_room() && scheduler_.empty(); }
  bool serves() const noexcept { return options_.role == detail::role::server; }
  /// What a stream of ours starts with. A server has read a client's settings before it answers any request.
  std::uint32_t first_window() const noexcept { return std::min(initial_window, options_.largest_window); }
  bool has_peer_settings() const noexcept { return expecting_ == expecting::frames; }

  const detail::machine_options& options_;
  hpack_table decoder_table_;
  hpack_encoder encoder_;
  last_fields last_fields_;
  flood_guard guard_;
  scheduler scheduler_;
  peer_settings peer_;

  std::vector<stream*> streams_;  // the open ones, by number
  xf::detail::list<scheduler::entry> unnumbered_;
  xf::detail::list<news_node> news_;

  unfinished_frame data_;
  unfinished_frame block_;
  pseudo_field_room pseudo_fields_;

  std::int64_t send_window_ = initial_window;
  std::uint64_t data_frames_sent_ = 0;
  std::uint32_t window_owed_ = 0;
  std::uint32_t spare_window_ = options_.window_growth;  // what the streams' windows may still grow by, together

  std::uint32_t highest_id_ = 0;
  std::uint32_t last_served_id_ = 0;
  std::uint32_t highest_reset_id_ = 0;
  std::pair<std::uint32_t, std::uint32_t> skipped_between_;  // the last two that were opened with a gap between them

  expecting expecting_;
  going_away going_away_ = going_away::no;
  bool peer_goes_away_ = false;
  bool saw_end_of_input_ = false;
};

}  // namespace xf::http::h2
