#pragma once

#include <xfuture/http/handler.hpp>

namespace xf::http::detail {

/// A handler that answers from the file system.
class file_handler : public handler_core {
 public:
  /// Looks at the file system now, or soon on the pool. It may take the request, and does not heed cancelling.
  virtual reply look(request& asked) const = 0;

 protected:
  /// Gives what `look` gives, whose body must be in memory or a file's. If equal requests crowd, they wait until the
  /// loop has done what is queued, and then share one look. That look begins after each of them has come here, and
  /// nothing of it is kept, so no answer can be stale.
  reply look_together(request& asked, bool varies_by_coding) const;
};

}  // namespace xf::http::detail
