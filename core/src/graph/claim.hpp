#pragma once

#include <memory>
#include <vector>

#include "core/src/graph/survey.hpp"

namespace xf::detail {

/// The garbage of one collection, on its way from marked to cleared to finished.
struct claim_record {
  /// A cleared node, which is held until all of them have been dropped.
  struct cut_node {
    state_base* future;
    std::shared_ptr<void> object;
    const any_policy* policy;
    void* value;
  };

  /// Marks the garbage, or throws why it cannot be collected.
  claim_record(std::shared_ptr<graph_registry> graph, allowed_policies policies);
  claim_record(const claim_record&) = delete;
  claim_record& operator=(const claim_record&) = delete;
  /// Takes the marks off, and releases what was cut.
  ~claim_record();

  void clear();

  std::shared_ptr<graph_registry> registry;
  allowed_policies allowed;
  std::size_t size = 0;
  bool cleared = false;
  std::vector<cancel_ref> pins;  // so that no other future takes a marked address
  std::vector<cut_node> cut;
};

}  // namespace xf::detail
