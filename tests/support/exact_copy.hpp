#pragma once

#include <string_view>
#include <vector>

namespace xf::test {

/// A copy with no spare byte, so that AddressSanitizer sees a read past its end and a view that outlives it.
class exact_copy {
 public:
  explicit exact_copy(std::string_view text) : bytes_(text.begin(), text.end()) {}
  std::string_view view() const { return {bytes_.data(), bytes_.size()}; }

 private:
  std::vector<char> bytes_;
};

}  // namespace xf::test
