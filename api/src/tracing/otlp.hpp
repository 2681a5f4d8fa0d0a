#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <xfuture/api/tracing.hpp>

// The JSON encoding of OTLP's messages for traces.
namespace xf::api::detail {

std::string encode_span(const span_record& ended);

/// All of an export request but its spans.
class otlp_envelope {
 public:
  explicit otlp_envelope(const tracing_options& options);

  /// `spans` are encoded, with commas between them.
  std::string around(std::string_view spans) const;

 private:
  std::string opening_;
};

/// The spans that a collector has turned down although it answered 200.
struct otlp_rejection {
  std::size_t spans = 0;
  std::string reason;
};

otlp_rejection rejection_in(std::string_view answer);

}  // namespace xf::api::detail
