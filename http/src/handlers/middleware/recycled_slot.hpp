#pragma once

#include <cstddef>
#include <new>
#include <utility>

#include "http/internal/access.hpp"

namespace xf::http::detail {

/// A request's slot for a value with strings. When the request ends, its thread keeps the value for a later one, so
/// that the strings need no new memory.
template <class T>
class recycled_slot final : public typed_slot<T> {
 public:
  /// As `request::set`. The value is empty or an earlier request's, so every part of it must be assigned.
  static T& set_in(request& incoming) {
    recycled_slot* const taken = has_ended ? nullptr : spares().take();
    recycled_slot* const added =
        taken != nullptr ? taken : ::new (xf::detail::pool_allocate(sizeof(recycled_slot))) recycled_slot;
    access::add_slot(incoming, added);
    return added->value;
  }

  // NOLINTNEXTLINE(misc-new-delete-overloads): it comes from the pool, as every slot does
  static void operator delete(recycled_slot* ended, std::destroying_delete_t /*tag*/) noexcept {
    if (has_ended || !spares().keep(ended)) ended->destroy();
  }

 private:
  class spare_list {
   public:
    ~spare_list() {
      has_ended = true;
      while (recycled_slot* each = take()) each->destroy();
    }

    recycled_slot* take() noexcept {
      if (count_ == 0) return nullptr;
      --count_;
      recycled_slot* const taken = std::exchange(first_, static_cast<recycled_slot*>(first_->next));
      taken->next = nullptr;
      taken->is_lent = false;
      return taken;
    }
    bool keep(recycled_slot* ended) noexcept {
      if (count_ == most_spares) return false;
      ++count_;
      ended->next = std::exchange(first_, ended);
      return true;
    }

   private:
    static constexpr std::size_t most_spares = 1024;

    recycled_slot* first_ = nullptr;
    std::size_t count_ = 0;
  };

  recycled_slot() noexcept : typed_slot<T>(T()) {}

  static spare_list& spares() noexcept {
    static thread_local spare_list own;
    return own;
  }
  void destroy() noexcept {
    this->~recycled_slot();
    xf::detail::pool_free(this, sizeof(recycled_slot));
  }

  static inline constinit thread_local bool has_ended = false;  // the list has, with its thread
};

}  // namespace xf::http::detail
