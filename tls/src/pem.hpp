#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace xf::tls::detail {

struct pem_block {
  std::string label;  ///< such as "CERTIFICATE"
  std::string text;   ///< laid out as OpenSSL wants it; empty if the first or last line is damaged or missing
};

/// The blocks in `content`, whatever its encoding, line ends and indentation, less those that are commented out.
/// OpenSSL's own reader passes in silence over a block whose first line is not exactly as it expects.
std::vector<pem_block> pem_blocks_in(std::string content);

}  // namespace xf::tls::detail
