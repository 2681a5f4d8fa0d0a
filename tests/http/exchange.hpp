#pragma once

#include <memory>
#include <optional>
#include <string>

#include "tests/http/h2_wire.hpp"
#include "tests/http/wire.hpp"

namespace xf::http::test {

struct question {
  std::string method = "GET";
  std::string target = "/";
  field_list fields = {};
  std::optional<std::uint64_t> size = 0;  ///< of the body; nothing to announce none
};

/// One request and its response, in terms that every protocol has. It has a connection to itself.
class exchange {
 public:
  /// Both send the head.
  exchange(wire connection, const question& asked);
  exchange(h2_wire connection, const question& asked);

  void write(std::string_view data) { way_->write(data); }
  /// As `wire::offer`.
  bool offer(std::string_view data) { return way_->offer(data); }
  /// Ends a body of unknown size.
  void finish(const field_list& trailers = {}) { way_->finish(trailers); }
  /// Goes away as a browser does.
  void leave() { way_->leave(); }
  /// Goes away so that the server cannot doubt it.
  void abort() { way_->abort(); }

  bool has_news() { return way_->has_news(); }
  /// The next head, which may be an interim one.
  const answer& head() { return seen_ = way_->read_head(); }
  /// The next piece of the body. Nothing at its end.
  std::optional<std::string> read();
  /// Reads the rest, with its head if that is still to come.
  answer result();

 private:
  struct way {
    virtual ~way() = default;
    virtual void write(std::string_view data) = 0;
    virtual bool offer(std::string_view data) = 0;
    virtual void finish(const field_list& trailers) = 0;
    virtual void leave() = 0;
    virtual void abort() = 0;
    virtual bool has_news() = 0;
    virtual answer read_head() = 0;
    virtual std::optional<std::string> read_piece(answer& head) = 0;
  };
  class over_http1;
  class over_http2;

  std::unique_ptr<way> way_;
  answer seen_;
};

/// An HTTP/1.1 request with a Host. `fields` are whole lines.
std::string request_text(std::string_view method_and_target, std::string_view fields = {}, std::string_view body = {});

}  // namespace xf::http::test
